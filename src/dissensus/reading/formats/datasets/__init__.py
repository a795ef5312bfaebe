"""Published data sets, as their makers publish them."""

from dissensus.reading.formats.datasets import convabuse, judge_bench, lewidi, vader
from dissensus.reading.formats.datasets.declared import KUMAR, LLM_RUBRIC, MHS, SBIC, TORAMAN

DATASETS = (
    SBIC,
    convabuse.FORMAT,
    MHS,
    KUMAR,
    TORAMAN,
    lewidi.FORMAT,
    vader.FORMAT,
    judge_bench.FORMAT,
    LLM_RUBRIC,
)
