# For a Dagster deployment of your own: see docs/live-study.md. `cogspan ui` needs no such set-up.
load_from:
  - python_module:
      module_name: cogspan.orchestration.definitions
      location_name: cogspan
