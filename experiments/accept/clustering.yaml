name: accept-clustering
data: [coil20, pie]
task: cluster
repeats: 5
methods: [gnmf]
targets:
  - {of: {data: coil20, metric: nmi}, at_least: 87.0}
  - {of: {data: pie, metric: nmi}, at_least: 86.0}
