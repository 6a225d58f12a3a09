# UK Biobank: one row per person, with a column per field and instance. Any column below may be absent.
participant: eid
visit:
  # Instance: visit. The papers' visits 1 and 3 are instances 0 and 2.
  waves: {0: 1, 1: 2, 2: 3, 3: 4}
# Every header style becomes FIELD-INSTANCE.ARRAY, as ukbconv writes it.
rename:
  '(?:participant\.|f\.|n_)eid|Participant ID': eid
  'f\.(\d+)\.(\d+)\.(\d+)': '\1-\2.\3'
  '(?:n|s|ts)_(\d+)_(\d+)_(\d+)': '\1-\2.\3'
  '(?:participant\.)?p(\d+)': '\1-0.0'
  '(?:participant\.)?p(\d+)_i(\d+)': '\1-\2.0'
  '(?:participant\.)?p(\d+)_i(\d+)_a(\d+)': '\1-\2.\3'
  '(.+) \| Instance (\d+)': '\1-\2.0'
  '(.+) \| Instance (\d+) \| Array (\d+)': '\1-\2.\3'
  Sex: 31-0.0
  Year of birth: 34-0.0
  Month of birth: 52-0.0
  Townsend deprivation index at recruitment: 22189-0.0
  'Date of attending assessment centre-(.+)': '53-\1'
  'UK Biobank assessment centre-(.+)': '54-\1'
  'Age when attended assessment centre-(.+)': '21003-\1'
  'Fluid intelligence score-(.+)': '20016-\1'
  'Mean time to correctly identify matches-(.+)': '20023-\1'
  'Number of incorrect matches in round-(.+)': '399-\1'
  'Time to complete round-(.+)': '400-\1'
  'Prospective memory result-(.+)': '20018-\1'
  'Maximum digits remembered correctly-(.+)': '4282-\1'
  'Duration to complete numeric path \(trail #1\)-(.+)': '6348-\1'
  'Duration to complete alphanumeric path \(trail #2\)-(.+)': '6350-\1'
  'Number of symbol digit matches made correctly-(.+)': '23324-\1'
  'Number of puzzles correctly solved-(.+)': '6373-\1'
  'Number of puzzles correct-(.+)': '21004-\1'
  'Number of word pairs correctly associated-(.+)': '20197-\1'
  'Qualifications-(.+)': '6138-\1'
  'Age completed full time education-(.+)': '845-\1'
  'Average total household income before tax-(.+)': '738-\1'
  'Smoking status-(.+)': '20116-\1'
  'Volumetric scaling from T1 head image to standard space-(.+)': '25000-\1'
  'Total volume of white matter hyperintensities \(from T1 and T2_FLAIR images\)-(.+)': '25781-\1'
  'Volume of EstimatedTotalIntraCranial \(whole brain\)-(.+)': '26521-\1'
columns:
  sex: {column: 31-0.0, levels: {0: female, 1: male}}
  birth_year: {column: 34-0.0, range: [1900, 2000]}
  birth_month:
    column: 52-0.0
    levels: {1: 1, 2: 2, 3: 3, 4: 4, 5: 5, 6: 6, 7: 7, 8: 8, 9: 9, 10: 10, 11: 11, 12: 12,
             January: 1, February: 2, March: 3, April: 4, May: 5, June: 6,
             July: 7, August: 8, September: 9, October: 10, November: 11, December: 12}
  date: {column: '53-{visit}.0', type: date}
  whole_years: {column: '21003-{visit}.0', range: [0, 125]}
  site: '54-{visit}.0'
  townsend: {column: 22189-0.0, range: [-15, 15]}
  fluid_intelligence: {column: '20016-{visit}.0', range: [0, 13]}
  reaction_time: {column: '20023-{visit}.0', range: [1, 5000]}
  # The second round, with six pairs. A time of 0 marks a round that was abandoned.
  pairs_errors_recorded: {column: '399-{visit}.2', range: [0, 500]}
  pairs_time: {column: '400-{visit}.2', range: [0, 100000], levels: {Test not completed: 0}, type: number}
  # The codes are not in order of merit: 1 is best, then 2, then 0. This is "right at the first attempt".
  prospective_memory:
    column: '20018-{visit}.0'
    levels:
      0: 0
      1: 1
      2: 0
      Instruction not recalled, either skipped or incorrect: 0
      Correct recall on first attempt: 1
      Correct recall on second attempt: 0
  numeric_memory: {column: '4282-{visit}.0', range: [0, 12], missing: [-1, Abandoned]}
  # Deciseconds to seconds.
  trails_a: {column: '6348-{visit}.0', range: [1, 100000], divide_by: 10, missing: [0, Trail not completed]}
  trails_b: {column: '6350-{visit}.0', range: [1, 100000], divide_by: 10, missing: [0, Trail not completed]}
  symbol_digit: {column: '23324-{visit}.0', range: [0, 200]}
  matrices: {column: '6373-{visit}.0', range: [0, 15]}
  tower: {column: '21004-{visit}.0', range: [0, 18]}
  word_pairs: {column: '20197-{visit}.0', range: [0, 10]}
  # The first of a person's answers. "None of the above" is an answer, and "prefer not to" is not.
  qualification:
    column: '6138-{visit}.0'
    pattern: '^\W*?(-?\d|College|A levels|O levels|CSEs|NVQ|Other|None|Prefer)'
    levels: {1: degree, 2: a_levels, 3: o_levels, 4: cse, 5: nvq, 6: professional, -7: none, -3: null,
             College: degree, A levels: a_levels, O levels: o_levels, CSEs: cse, Other: professional, Prefer: null}
  age_left_education:
    column: '845-{visit}.0'
    range: [0, 100]
    missing: [-1, -2, -3, Do not know, Never went to school, Prefer not to answer]
  income:
    column: '738-{visit}.0'
    missing: [-1, -3, Do not know, Prefer not to answer]
    levels: {1: 1, 2: 2, 3: 3, 4: 4, 5: 5, 'Less than 18,000': 1, '18,000 to 30,999': 2, '31,000 to 51,999': 3,
             '52,000 to 100,000': 4, 'Greater than 100,000': 5}
  smoking: {column: '20116-{visit}.0', levels: {0: never, 1: previous, 2: current}, missing: [-3, Prefer not to answer]}
  head_scaling: '25000-{visit}.0'
  icv: '26521-{visit}.0'
  white_matter_lesions: {column: '25781-{visit}.0', range: [0, 1000000]}
derived:
  # Field 21003 is cut to whole years, so age is taken from the middle of the month of birth where that is known.
  age: coalesce(years_between(make_date(birth_year::INT, birth_month::INT, 15), "date"), whole_years)
  pairs_errors: case when pairs_time = 0 then null else pairs_errors_recorded end
features:
  battery:
    variables: [fluid_intelligence, reaction_time, pairs_errors, prospective_memory, numeric_memory]
  imaging_battery:
    variables: [fluid_intelligence, reaction_time, pairs_errors, prospective_memory, numeric_memory,
                trails_a, trails_b, symbol_digit, matrices, tower, word_pairs]
  # Fields 25782 to 25920.
  grey_matter: '(?P<name>2578[2-9]|2579\d|258\d\d|259[01]\d|25920|Volume of grey matter in .+)-{visit}\.0'
  # Fields 25056 to 25487.
  diffusion: '(?P<name>2505[6-9]|250[6-9]\d|25[1-3]\d\d|254[0-7]\d|2548[0-7]|Mean .+ on FA skeleton.*)-{visit}\.0'
  # FreeSurfer's DKT atlas, fields 27143 to 27328. Its titles are those of other atlases too, so it needs field ids.
  cortex: '(?P<name>2714[3-9]|271[5-9]\d|272\d\d|273[01]\d|2732[0-8])-{visit}\.0'
