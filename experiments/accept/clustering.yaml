name: accept-clustering
task: cluster
repeats: 5
data: [coil20, pie]
methods:
  - gnmf
  - spectral
  - {method: gnmf, classes: [4, 10], repeats: 20}
  - {method: [nmf, constrained-nmf], labelled: 0.1}
targets:
  - {of: {data: coil20, method: gnmf, classes: none, metric: nmi}, at_least: 87.0}
  - {of: {data: pie, method: gnmf, classes: none, metric: nmi}, at_least: 86.0}
  - {of: {data: coil20, method: gnmf, classes: 4, metric: nmi}, at_least: 86.9}
  - {of: {data: coil20, method: gnmf, classes: 10, metric: nmi}, at_least: 85.2}
  - {of: {data: coil20, method: spectral, metric: nmi}, at_least: 89.0}
  - {of: {data: pie, method: constrained-nmf, metric: nmi}, above: {method: nmf}}
