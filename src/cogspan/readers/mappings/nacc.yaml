# NACC's investigator file: one row per visit. Any column below may be absent, unless it says `optional: false`.
# -4: not on that version of the form. 88: not given. 95 to 98: physical problem, cognitive problem, other, refused.
participant: NACCID
visit: NACCVNUM
columns:
  age: {column: NACCAGE, optional: false}
  visit_year: {column: VISITYR, range: [1980, 2100]}
  visit_month: {column: VISITMO, range: [1, 12]}
  visit_day: {column: VISITDAY, range: [1, 31]}
  sex: {column: SEX, levels: {1: male, 2: female}}
  site: NACCADC
  education: {column: EDUC, range: [0, 36], missing: [99]}
  diagnosis: {column: NACCUDSD, levels: {1: normal, 2: impaired, 3: mci, 4: dementia}}
  cdr: {column: CDRGLOB, range: [0, 3], missing: [-4, 99]}
  cdr_sum: {column: CDRSUM, range: [0, 18], missing: [-4, 99]}
  mmse: {column: NACCMMSE, range: [0, 30], missing: [-4, 88, 95, 96, 97, 98]}
  moca: {column: MOCATOTS, range: [0, 30], missing: [-4, 88]}
  rey_delayed: {column: REYDREC, range: [0, 15], missing: [-4, 88, 95, 96, 97, 98]}
  animals: {column: ANIMALS, range: [0, 77], missing: &not_tested [-4, 95, 96, 97, 98]}
  vegetables: {column: VEG, range: [0, 77], missing: *not_tested}
  # 95 to 98 are real seconds here.
  trails_a: {column: TRAILA, range: [0, 150], missing: &not_timed [-4, 995, 996, 997, 998]}
  trails_b: {column: TRAILB, range: [0, 300], missing: *not_timed}
  # Until version 3 of the Uniform Data Set.
  logical_memory: {column: LOGIMEM, range: [0, 25], missing: *not_tested}
  logical_memory_delayed: {column: MEMUNITS, range: [0, 25], missing: *not_tested}
  digits_forward: {column: DIGIF, range: [0, 12], missing: *not_tested}
  digits_backward: {column: DIGIB, range: [0, 12], missing: *not_tested}
  boston_naming: {column: BOSTON, range: [0, 30], missing: *not_tested}
  digit_symbol: {column: WAIS, range: [0, 93], missing: *not_tested}
  # From version 3.
  craft_story: {column: CRAFTVRS, range: [0, 44], missing: *not_tested}
  craft_story_delayed: {column: CRAFTDVR, range: [0, 44], missing: *not_tested}
  numbers_forward: {column: DIGFORCT, range: [0, 14], missing: *not_tested}
  numbers_backward: {column: DIGBACCT, range: [0, 14], missing: *not_tested}
  mint_naming: {column: MINTTOTS, range: [0, 32], missing: *not_tested}
derived:
  date: try(make_date(visit_year::INT, visit_month::INT, visit_day::INT))
  # NACCAGE is in whole years, so time comes from the dates. cogspan counts it from each person's first visit.
  time: years_between('1980-01-01', "date")
features:
  battery:
    variables: [animals, vegetables, trails_a, trails_b]
  battery_uds2:
    variables: [mmse, logical_memory, logical_memory_delayed, digits_forward, digits_backward, boston_naming,
                digit_symbol, animals, vegetables, trails_a, trails_b]
  battery_uds3:
    variables: [moca, craft_story, craft_story_delayed, numbers_forward, numbers_backward, mint_naming,
                animals, vegetables, trails_a, trails_b]
