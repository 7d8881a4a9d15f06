description: >
  Cai's clustering tables. Each repeat draws classes at random, the same for every method, and the rank is their number.
data:
  - {data: coil20, classes: [4, 10, 20], repeats: 20}
  - {data: pie, classes: [10, 30, 68], repeats: 5}
task: cluster
methods: [nmf, gnmf, symnmf, controls]
published: published/subsets.yaml
