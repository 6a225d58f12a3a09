# A REDCap export, raw or with labels. Add your own `columns`, and `visit: null` if the project has no events.
participant: record_id
visit: redcap_event_name
rename:
  Record ID: record_id
  Event Name: redcap_event_name
  Repeat Instrument: redcap_repeat_instrument
  Repeat Instance: redcap_repeat_instance
  Data Access Group: redcap_data_access_group
missing: [NI, INV, UNK, NASK, ASKU, NAV, MSK, NAVU]
columns:
  site: redcap_data_access_group
