"""The settings of the two adapters that are pydantic models."""

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import DecayConfig
from .._table.schema import Schema
from ._common import Now, Scores, Settings, read_saved


class Reranker(BaseModel):
    """A mixin for LangChain's and LlamaIndex's components, which are both pydantic models."""

    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid", populate_by_name=True)

    # `_check` validates these fields. Pydantic would coerce them, and would wrap our InputError.
    scores: SkipValidation[Scores] = "auto"
    now: SkipValidation[Now] = None
    decay: SkipValidation[DecayConfig] = DecayConfig()
    blend: SkipValidation[Blend] = Tilt()
    metric: SkipValidation[Metric | None] = None
    # Given as `schema=`. Models have a method of that name, which a field must not hide.
    schema_: SkipValidation[Schema] = Field(default=Schema(), alias="schema")

    if not TYPE_CHECKING:  # type checkers make a better signature from the fields

        def __init__(self, **fields: Any) -> None:
            super().__init__(**fields)
            self._check()

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """A setting that is newer than the pickle takes its default."""
        fields = type(self).model_fields.items()
        defaults = {
            name: field.default for name, field in fields if name in ("metric", "max_fetch_k")
        }
        super().__setstate__(
            {**state, "__dict__": read_saved(defaults | state["__dict__"], "schema_")}
        )

    def _settings(self) -> Settings:
        return Settings(self.decay, self.blend, self.schema_, self.metric, self.now, self.scores)

    def _check(self) -> None:
        self._settings().check()
