# ADNIMERGE: one row per visit. Any column below may be absent, unless it says `optional: false`.
participant: RID
visit: VISCODE
columns:
  # AGE is the age at baseline on every row.
  baseline_age: {column: AGE, range: [0, 125], optional: false}
  years_since_baseline: {column: Years_bl, range: [-2, 60]}
  baseline_date: {column: EXAMDATE_bl, type: date}
  date: {column: EXAMDATE, type: date}
  sex: PTGENDER
  site: SITE
  phase: {column: COLPROT, type: categorical}
  education: {column: PTEDUCAT, range: [0, 30], missing: [-1, -4]}
  ethnicity: {column: PTETHCAT, type: categorical, missing: [Unknown]}
  race: {column: PTRACCAT, type: categorical, missing: [Unknown]}
  apoe4: {column: APOE4, range: [0, 2]}
  diagnosis: {column: DX, type: categorical}
  baseline_diagnosis: {column: DX_bl, type: categorical}
  cdr_sum: {column: CDRSB, range: [0, 18], missing: [-1, -4]}
  mmse: {column: MMSE, range: [0, 30], missing: [-1, -4]}
  moca: {column: MOCA, range: [0, 30], missing: [-1, -4]}
  adas11: {column: ADAS11, range: [0, 70], missing: [-1, -4]}
  adas13: {column: ADAS13, range: [0, 85], missing: [-1, -4]}
  faq: {column: FAQ, range: [0, 30], missing: [-1, -4]}
  ravlt_immediate: {column: RAVLT_immediate, range: [0, 75], missing: [-1, -4]}
  logical_memory_delayed: {column: LDELTOTAL, range: [0, 25], missing: [-1, -4]}
  digit_symbol: {column: DIGITSCOR, range: [0, 93], missing: [-1, -4]}
  trails_b: {column: TRABSCOR, range: [1, 300], missing: [-1, -4]}
  # Differences and composites can really be -1 or -4.
  ravlt_learning: {column: RAVLT_learning, range: [-15, 15]}
  ravlt_forgetting: {column: RAVLT_forgetting, range: [-15, 15]}
  pacc: {column: mPACCtrailsB, range: [-100, 100]}
  # The assays report values past their limits as text, such as >1700.
  abeta: {column: ABETA, censored: limit}
  tau: {column: TAU, censored: limit}
  ptau: {column: PTAU, censored: limit}
  icv: {column: ICV, missing: [-1, -4]}
  hippocampus: {column: Hippocampus, missing: [-1, -4]}
  whole_brain: {column: WholeBrain, missing: [-1, -4]}
  field_strength: {column: FLDSTRENG, type: categorical}
  freesurfer_version: {column: FSVERSION, type: categorical}
derived:
  time: coalesce(years_since_baseline, years_between(baseline_date, "date"))
  age: baseline_age + "time"
features:
  volumes: {match: [Ventricles, Hippocampus, WholeBrain, Entorhinal, Fusiform, MidTemp], missing: [-1, -4]}
  battery:
    variables: [mmse, adas13, ravlt_immediate, ravlt_learning, ravlt_forgetting, logical_memory_delayed, trails_b]
