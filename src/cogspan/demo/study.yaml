# A SYNTHETIC study. Nobody here is real, and every effect was planted: see truth/.
title: A synthetic study with planted effects
seed: 0
effort: quick

cohorts:
  lifespan:                                  # healthy adults at three sites, who train the age models
    reference: true
    tables:
      - path: lifespan/wave*.csv             # a new file that matches is a new delivery
        participant: id
        visit: wave
        columns: {age: age, sex: sex, site: site, education: education}
        features:
          thickness: '.*_thickness'
          battery: 'task\d'
    images:
      grey_matter: {path: 'lifespan/maps/mwp1{participant}_{visit}.nii.gz', voxel_size: 6}

  community:                                 # five waves of lifestyle, then a scan on another scanner
    reference: true
    tables:
      - path: community/wave*.csv
        participant: id
        visit: wave
        columns:
          age: age
          sex: sex
          education: education
          premorbid_iq: premorbid_iq
          lifestyle_score: lifestyle_score
          word_recall: word_recall
          trails_seconds: trails_seconds
          naming: naming
          digit_span: digit_span
        features:
          thickness: '.*_thickness'
          battery: 'task\d'

  clinic:                                    # a memory clinic, which builds the reserve index
    tables:
      - path: clinic/wave*.csv
        participant: id
        visit: wave
        columns:
          <<: &clinical
            age: age
            sex: sex
            education: education
            systolic: systolic
            diastolic: diastolic
            heart_rate: heart_rate
            height_m: height_m
            weight_kg: weight_kg
            waist_cm: waist_cm
            hip_cm: hip_cm
            memory_concern: memory_concern
            amnart: amnart
            gds: gds
            mmse: {column: mmse, range: [0, 30]}
            cdr_sum: cdr_sum
            cdr_memory: cdr_memory
            ecog_memory: ecog_memory
            ecog_total: ecog_total
            icv: icv
            grey_volume: grey_volume
            executive: executive
          memory: memory
          hippocampus: hippocampus
          story_recall: story_recall
          symbol_coding: symbol_coding
          naming: naming
          digit_span: digit_span
        features:
          thickness: '.*_thickness'
    images:
      grey_matter: {path: 'clinic/maps/mwp1{participant}_{visit}.nii.gz', voxel_size: 6}

  registry:                                  # clinical records with no memory test
    tables:
      - path: registry/wave*.csv
        participant: id
        visit: wave
        columns: *clinical

  biobank:                                   # three tests at two visits, and diffusion MRI
    tables:
      - path: biobank/wave*.csv
        participant: id
        visit: wave
        columns:
          age: age
          sex: sex
          education: education
          reasoning: reasoning
          matching_errors: matching_errors
          reaction_ms: reaction_ms
          vocabulary: vocabulary
        features:
          diffusion: '(FA|MD|MO)_.*'

models:
  brain_age: {kind: brain, features: [thickness], adjust: [sex], adapt_to: [community], permutations: 99}
  voxel_age: {kind: brain, images: grey_matter, learner: elastic_net, correction: rescale}
  cognitive_age: {kind: cognitive, features: [battery], learner: xgboost, train_on: [lifespan]}

analyses:
  # Planted: the brain gap goes with memory and speed, and with neither language nor attention.
  gap_and_cognition:
    kind: correlation
    score: brain_age
    cohorts: [community, clinic]
    measures:
      word_recall: {domain: memory}
      story_recall: {domain: memory}
      trails_seconds: {domain: speed, better: lower}
      symbol_coding: {domain: speed}
      naming: {domain: language}
      digit_span: {domain: attention}

  # Planted: three classes, which are steadily poor, declining and steadily good.
  lifestyle: {kind: lifestyle, score: lifestyle_score, cohorts: [community], classes: [1, 2, 3, 4]}

  # Planted: lifestyle goes with the brain gap alone, and premorbid IQ with the cognitive gap alone.
  gap_predictors:
    kind: association
    scores: [brain_age, cognitive_age]
    predictors: [lifestyle, lifestyle.class, premorbid_iq, education]
    cohorts: [community]

  # Planted: reserve shows in the Full proxy's inputs and not in the Minimal one's, and it softens atrophy.
  reserve:
    kind: reserve
    memory: memory
    brain: [hippocampus]
    demographics: [sex]
    proxies: {minimal: minimal, full: full}
    fit_on: [clinic]
    cohorts: [clinic, registry]
  protection:
    kind: moderation
    outcome: executive
    brain: grey_volume
    head_size: icv
    moderators: [reserve.minimal, reserve.full, education]
    covariates: [age, sex, education, amnart]
    cohorts: [registry]

  # Planted: six of the diffusion measures go with ability.
  agers: &agers
    kind: agers
    labels: optimised
    tests:
      reasoning: {better: higher}
      matching_errors: {better: lower, transform: log1p}
      reaction_ms: {better: lower, transform: log}
    visits: [1, 3]
    features: [diffusion]
    covariates: [age, sex, education]
    compare: [vocabulary]
    cohorts: [biobank]
  agers_pca: {<<: *agers, labels: pca}
