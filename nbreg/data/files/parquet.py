"""Parquet: one file, or a folder of them, which may be split as `year=2020/`."""

from collections.abc import Collection, Sequence

from nbreg.data.arrow import from_arrow
from nbreg.data.files.source import Batches, FileSource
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

        files = [str(path) for path in self.address.files()]
        folder = {"partitioning": "hive", "partition_base_dir": str(self.address.path)}
        dataset = ds.dataset(files, **(folder if self.address.path.is_dir() else {}))
        self._parts, self._rows, schemas = [], 0, []
        for fragment in dataset.get_fragments():
            keys = ds.get_partition_keys(fragment.partition_expression)
            self._parts.append((fragment.path, keys))
            self._rows += fragment.metadata.num_rows
            schemas.append(fragment.physical_schema)
        try:
            self._schema = dataset.schema
            if len(files) > 1:
                self._schema = pa.unify_schemas(
                    [self._schema, *schemas], promote_options="permissive"
                )
        except pa.ArrowException as error:
            raise NbregError(
                f"The files in {self.address.name} do not hold one table ({error}). "
                "Name one file, or write them again with the same column types."
            ) from None
        return self._schema.names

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
        for path, keys in self._parts:
            with pq.ParquetFile(path, buffer_size=_BUFFER, pre_buffer=False) as file:
                present = file.schema_arrow.names
                stored = [field.name for field in fields.values() if field.name in present]
                for batch in file.iter_batches(self.address.chunk_rows, columns=stored):
                    columns = {}
                    for i, field in fields.items():
                        if field.name in stored:
                            array = batch[field.name].cast(field.type)
                        else:
                            array = pa.repeat(
                                pa.scalar(keys.get(field.name), field.type), len(batch)
                            )
                        columns[i] = from_arrow(array, field.name, self._schema)
                    done += len(batch)
                    yield len(batch), columns, done / self._rows
