"""`ensemble`: a fine-tuned encoder for each rater or slot."""

from dataclasses import dataclass
from pathlib import Path

from dissensus.encoders.pretrained import Source
from dissensus.models.neural.classifier import ENCODER_FOLDER, Classifier, ClassifierSettings
from dissensus.models.neural.pretrained import pinned
from dissensus.models.neural.submodels import SubModels, SubModelSettings


@dataclass(frozen=True)
class EnsembleSettings(SubModelSettings, ClassifierSettings):
    epochs: int = 1


class Ensemble(SubModels[EnsembleSettings]):
    settings_type = EnsembleSettings
    network: Classifier

    def _build(self, saved: Path | None) -> Classifier:
        source = pinned(self.encoder) if saved is None else Source(str(saved / ENCODER_FOLDER))
        network = Classifier(source, len(self.scale), self.settings, self.with_context)
        network.start_from(self.prior)
        return network

    def _save_base(self, folder: Path) -> None:
        # The sub-models' files hold only what was trained; the frozen weights come from here.
        self.network.save_encoder(folder)
