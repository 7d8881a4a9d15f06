name: accept-coil20
data: coil20
repeats: 20
methods:
  - {method: dsnmf, rank: [9, 16, 25, 36]}
  - {method: dsnmf, rank: 36, tune: true}
targets:
  - {of: {rank: 9}, at_least: 92.06}
  - {of: {rank: 16}, at_least: 97.12}
  - {of: {rank: 25}, at_least: 98.5}
  - {of: {rank: 36, tune: false}, at_least: 98.5}
  # A floor: tuning gains less than the noise here, but must not fall below what the defaults have to reach.
  - {of: {rank: 36, tune: true}, at_least: 98.5}
