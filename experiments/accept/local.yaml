name: accept-local
preprocess: local
repeats: 20
data: [orl, coil20, {data: yaleb, train: 5}]
methods: [drnmf, ridge, raw]
targets:
  - {of: {data: orl, method: drnmf}, at_least: 99.0}
  - {of: {data: coil20, method: drnmf}, at_least: 99.5}
  - {of: {data: yaleb, method: drnmf}, at_least: 93.0}
