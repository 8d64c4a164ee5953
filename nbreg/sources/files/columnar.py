"""Feather, and Parquet: one file, or a folder of them, which may be split as `year=2020/`."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.feather
import pyarrow.parquet as pq

from nbreg.errors import NbregError
from nbreg.sources.arrow import from_arrow
from nbreg.sources.files import spelling
from nbreg.sources.files.source import FileSource, Part, fold_name

LARGE_ROWS = 5_000_000
_BUFFER = 1 << 20  # bytes of each column that are read at a time, however large its row group


class FeatherSource(FileSource):
    """A file in Arrow's own format."""

    format_name = "a Feather file"

    def open(self, wanted: Collection[str]) -> Sequence[str]:
        return ds.dataset(self.address.path, format="feather").schema.names

    def read(self, places: Sequence[int]) -> Iterator[Part]:
        table = pyarrow.feather.read_table(self.address.path, list(places or [0]), memory_map=False)
        pairs = zip(places, table.columns, strict=False)
        columns = {i: from_arrow(array, self.headers[i], table.schema) for i, array in pairs}
        yield Part(np.arange(1, len(table) + 1), columns)


class ParquetSource(FileSource):
    """The files of a folder are one table, and a column that some of them lack is missing there."""

    format_name = "a Parquet file"
    options = ("stream",)
    _parts: list[tuple[Any, dict[str, Any], dict[str, str]]]
    """Each file's path, the values that its folders give, and how it spells each column."""

    def open(self, wanted: Collection[str]) -> Sequence[str]:
        if not (path := self.address.path).is_dir():
            with pq.ParquetFile(path) as file:
                self._schema, self._count = file.schema_arrow, file.metadata.num_rows
            self._parts = [(path, {}, {name: name for name in self._schema.names})]
            return self._schema.names
        dataset = self._dataset()
        self._parts, self._count, schemas = [], 0, []
        spellings: dict[str, str] = {}
        for fragment in dataset.get_fragments():
            keys = ds.get_partition_keys(fragment.partition_expression)
            schema = fragment.physical_schema
            names = [spellings.setdefault(fold_name(name), name) for name in schema.names]
            if len(set(names)) < len(names):  # This file tells its columns apart by letter case.
                names = schema.names
            self._parts.append((fragment.path, keys, dict(zip(names, schema.names, strict=True))))
            self._count += fragment.metadata.num_rows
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
        root, paths = self.address.path, self.address.files()
        files = [str(path) for path in paths]
        dataset = ds.dataset(files, partitioning="hive", partition_base_dir=str(root))
        folders = {part.partition("=") for p in paths for part in p.relative_to(root).parts[:-1]}
        if not (coded := {key for key, _, value in folders if re.match(spelling.CODE, value)}):
            return dataset
        fields = [
            field.with_type(pa.string()) if field.name in coded else field
            for field in dataset.partitioning.schema
        ]
        partitioning = ds.partitioning(pa.schema(fields), flavor="hive")
        return ds.dataset(files, partitioning=partitioning, partition_base_dir=str(root))

    def is_large(self) -> bool:
        return self._count > LARGE_ROWS

    def read(self, places: Sequence[int]) -> Iterator[Part]:
        fields, done = [self._schema.field(place) for place in places], 0
        batches = self._batches(fields)
        if self.in_memory or not self._count:
            empty = (0, *(pa.array([], field.type) for field in fields))
            sizes, *arrays = zip(empty, *batches, strict=True)
            batches = iter([(sum(sizes), *map(pa.chunked_array, arrays))])
        for size, *arrays in batches:
            pairs = zip(places, arrays, strict=True)
            columns = {i: from_arrow(array, self.headers[i], self._schema) for i, array in pairs}
            rows, done = np.arange(done, done + size) + 1, done + size
            yield Part(rows, columns, done / max(self._count, done, 1))

    def _batches(self, fields: list[Any]) -> Iterator[tuple[Any, ...]]:
        """Give the size of each batch of rows, followed by its arrays."""
        # File by file, as a dataset's scanner reads ahead without a bound on memory.
        for path, keys, spelt in self._parts:
            with pq.ParquetFile(path, buffer_size=_BUFFER, pre_buffer=False) as file:
                stored = [spelt[field.name] for field in fields if field.name in spelt]
                for batch in file.iter_batches(self.address.chunk_rows, columns=stored):
                    arrays = (
                        batch[spelt[field.name]].cast(field.type)
                        if field.name in spelt
                        else pa.repeat(pa.scalar(keys.get(field.name), field.type), len(batch))
                        for field in fields
                    )
                    yield len(batch), *arrays
