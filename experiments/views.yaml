description: >
  Handwritten digits in five views. The step `views` gives each the same weight. The controls include each view alone.
data: handwritten
methods:
  - {method: [nmf, gnmf], task: cluster, repeats: 5, preprocess: [none, views]}
  - {method: controls, task: cluster, repeats: 5}
  - {method: [nmf, dsnmf], repeats: 20, preprocess: [none, views]}
  - {method: controls, repeats: 20}
