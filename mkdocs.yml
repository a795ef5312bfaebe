site_name: dissensus
theme: readthedocs
validation:
  omitted_files: warn
  links:
    anchors: warn
nav:
  - Start: index.md
  - Guides:
      - guides/trust-and-safety.md
      - guides/llm-evaluation.md
      - guides/research.md
  - Reference:
      - reference/reading.md
      - reference/verdicts.md
      - reference/exports.md
      - reference/datasets.md
      - reference/audit.md
      - reference/training.md
      - reference/encoders.md
      - reference/evaluating.md
      - reference/spending.md
      - reference/judges.md
      - reference/means.md
      - reference/rank.md
      - reference/ask.md
      - reference/compare.md
      - reference/fine-tuning.md
      - reference/serving.md
      - reference/survey.md
      - reference/definitions.md
      - reference/commands.md
      - reference/python.md
  - Methods and figures:
      - methods/calibration.md
      - methods/default-model.md
      - methods/encoders.md
      - methods/speed.md
      - methods/reading.md
      - methods/audit.md
      - methods/evaluating.md
      - methods/spending.md
      - methods/judges.md
      - methods/means.md
      - methods/rank.md
      - methods/compare.md
      - methods/serving.md
      - methods/survey.md
      - methods/graded-ratings.md
      - methods/fine-tuning-results.md
