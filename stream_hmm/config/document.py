"""The whole TOML file: which monitor, which model, and one table of settings for each part."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from stream_hmm.config.dashboard import DashboardSettings
from stream_hmm.config.drift import DriftSettings
from stream_hmm.config.kafka import KafkaSettings
from stream_hmm.config.study import StudySettings
from stream_hmm.custom.settings import CustomSettings
from stream_hmm.formats.settings import InputSettings
from stream_hmm.rumours.settings import RumourSettings
from stream_hmm.search.settings import SearchSettings
from stream_hmm.stream.settings import MonitorSettings, Section


class Config(Section):
    monitor: Literal["rumours", "search", "custom"]
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=100)
    """The deployment's name, which sets its consumer group and its own topics."""
    model: Path | None = None
    """A model file. Without one, rumours and search use the bundled model."""

    input: InputSettings = Field(default_factory=InputSettings)
    rumours: RumourSettings = Field(default_factory=RumourSettings)
    search: SearchSettings = Field(default_factory=SearchSettings)
    custom: CustomSettings | None = None
    kafka: KafkaSettings = Field(default_factory=KafkaSettings)
    drift: DriftSettings = Field(default_factory=DriftSettings)
    dashboard: DashboardSettings = Field(default_factory=DashboardSettings)
    study: StudySettings = Field(default_factory=StudySettings)

    _file: Path | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _has_its_table(self) -> Self:
        if self.monitor == "custom" and self.custom is None:
            raise ValueError("a custom monitor needs a [custom] table")
        return self

    @property
    def file(self) -> Path | None:
        """The TOML file that these settings came from, if any."""
        return self._file

    @property
    def settings(self) -> MonitorSettings:
        """The table of the monitor in use."""
        settings: MonitorSettings = getattr(self, self.monitor)
        return settings
