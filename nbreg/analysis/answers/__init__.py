"""What every request returns, and how its estimates and tests are set out."""
