"""Parquet: one file, or a folder of them, which may be split as `year=2020/`."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from nbreg.data.arrow import from_arrow
from nbreg.data.files import spelling
from nbreg.data.files.source import Batches, FileSource, fold_name
from nbreg.errors import NbregError, require

LARGE_ROWS = 5_000_000
_BUFFER = 1 << 20  # bytes of each column that are read at a time, however large its row group


class ParquetSource(FileSource):
    kind = "a Parquet file"
    options = ("stream",)
    damage = (ValueError,)

    def open(self, wanted: Collection[str]) -> Sequence[str]:
        pa = require("pyarrow", "pyarrow", "Reading Parquet")
        import pyarrow.dataset as ds

        dataset = self._dataset()
        self._parts, self._rows, schemas = [], 0, []
        spellings: dict[str, str] = {}
        for fragment in dataset.get_fragments():
            keys = ds.get_partition_keys(fragment.partition_expression)
            schema = fragment.physical_schema
            names = _respell(schema.names, spellings)
            self._parts.append((fragment.path, keys, dict(zip(names, schema.names, strict=True))))
            self._rows += fragment.metadata.num_rows
            schemas.append(pa.schema(map(pa.Field.with_name, schema, names)))
        try:
            self._schema = dataset.schema
            if len(schemas) > 1:
                self._schema = pa.unify_schemas(
                    [self._schema, *schemas], promote_options="permissive"
                )
        except pa.ArrowException as error:
            raise NbregError(
                f"The files in {self.address.name} do not hold one table ({error}). "
                "Name one file, or write them again with the same column types."
            ) from None
        return self._schema.names

    def _dataset(self) -> Any:
        """Folders such as `zip=01234/` give text, where pyarrow would drop the leading zero."""
        import pyarrow as pa
        import pyarrow.dataset as ds

        root, paths = self.address.path, self.address.files()
        files = [str(path) for path in paths]
        if not root.is_dir():
            return ds.dataset(files)
        dataset = ds.dataset(files, partitioning="hive", partition_base_dir=str(root))
        folders = {part.partition("=") for p in paths for part in p.relative_to(root).parts[:-1]}
        if not (coded := {key for key, _, value in folders if spelling.is_code(value)}):
            return dataset
        fields = [
            field.with_type(pa.string()) if field.name in coded else field
            for field in dataset.partitioning.schema
        ]
        partitioning = ds.partitioning(pa.schema(fields), flavor="hive")
        return ds.dataset(files, partitioning=partitioning, partition_base_dir=str(root))

    def is_large(self) -> bool:
        return self._rows > LARGE_ROWS

    def batches(self, places: Sequence[int]) -> Batches:
        import pyarrow as pa
        import pyarrow.parquet as pq

        fields = {i: self._schema.field(i) for i in places}
        if not self._rows:
            empty = {i: pa.array([], field.type) for i, field in fields.items()}
            yield 0, {i: from_arrow(a, fields[i].name, self._schema) for i, a in empty.items()}, 1.0
        done = 0
        # File by file, as a dataset's scanner reads ahead without a bound on memory.
        for path, keys, own in self._parts:
            with pq.ParquetFile(path, buffer_size=_BUFFER, pre_buffer=False) as file:
                stored = [own[field.name] for field in fields.values() if field.name in own]
                for batch in file.iter_batches(self.address.chunk_rows, columns=stored):
                    columns = {}
                    for i, field in fields.items():
                        if field.name in own:
                            array = batch[own[field.name]].cast(field.type)
                        else:
                            array = pa.repeat(
                                pa.scalar(keys.get(field.name), field.type), len(batch)
                            )
                        columns[i] = from_arrow(array, field.name, self._schema)
                    done += len(batch)
                    yield len(batch), columns, done / self._rows


def _respell(names: list[str], spellings: dict[str, str]) -> list[str]:
    """A file's names as earlier files spell them, but for those that it tells apart by case."""
    uses = Counter(map(fold_name, names))
    return [spellings.setdefault(fold_name(n), n) if uses[fold_name(n)] == 1 else n for n in names]
