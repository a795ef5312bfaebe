site_name: dissensus
theme: readthedocs
validation:
  omitted_files: warn
  links:
    anchors: warn
nav:
  - Start: index.md
  - Reading:
      - reading.md
      - exports.md
      - datasets.md
      - plausibility.md
  - Answers:
      - audit.md
      - training.md
      - evaluating.md
      - judges.md
      - ask.md
      - spending.md
      - compare.md
      - serving.md
      - survey.md
  - Reference:
      - python.md
      - definitions.md
      - calibration.md
      - default-model.md
      - encoders.md
      - speed.md
  - The papers:
      - graded-ratings.md
      - fine-tuning.md
      - fine-tuning-results.md
