"""Hold the numbers that prose quotes to those that an output prints."""

import re
from decimal import Decimal

NUMBER = re.compile(r"(?<![\w.])[-−]?\d+(?:,\d{3})*(?:\.\d+)?")
LINK = re.compile(r"\]\(([^)]+)\)")


def numbers(text):
    return [Decimal(n.replace("−", "-").replace(",", "")) for n in NUMBER.findall(text)]


def claims(prose):
    prose = re.sub(r"(?m)^\d+\. ", "", LINK.sub("]", prose))
    return numbers(
        re.sub(r"(`|\$\$?).*?\1", lambda m: " ".join(re.findall(r"-?\d+\.\d+", m[0])), prose)
    )


def unprinted(prose, output):
    """The numbers of the prose to which none in the output rounds, sign and all."""
    printed = numbers(output)
    return [
        str(claim)
        for claim in claims(prose)
        if not any(
            abs(claim - n) <= Decimal("0.5").scaleb(claim.as_tuple().exponent) for n in printed
        )
    ]
