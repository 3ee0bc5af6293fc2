format: 1
kind: rope
parameters:
  sag_length_m: {value: 0.1, range: [0.098, 0.102], searched: [0.015, 1.5], identified: true}
  mass_kg_m: {value: 0.02, range: [0.019, 0.021], searched: [0.0005, 2.0], identified: true}
  damping_s: {value: 0.05, range: [0.04, 0.07], searched: [0.003, 0.3], identified: true}
  pad_friction: {value: 0.7, range: [0.6, 0.8], searched: [0.05, 3.0], identified: true}
  bending_stiffness_nm2: {value: 0.000196, range: [0.00018, 0.00021], searched: [1.7e-08, 66.0], identified: true}
coverage: 0.9
errors: {shape_share: 0.004}
errors_from: each measurement, left out in turn
recordings:
- {name: shapes.csv, sha256: '0000000000000000000000000000000000000000000000000000000000000000', use: fitted}
plausible:
- [0.099, 0.0195, 0.045, 0.65, 0.000186]
- [0.101, 0.0205, 0.06, 0.75, 0.000207]
