- title: 1-NN on Yale's pixels
  source: Cai, He, Zhou, Han and Bao, IJCAI 2007
  differences:
    - We know of none; these are the authors' own stored splits. They print one decimal.
  where: {title: yale, method: raw, kind: stored, train: none}
  decimals: 1
  figures:
    - {name: 2 training images a person, value: 43.4, where: {split: 2Train}}
    - {name: 5 training images a person, value: 56.2, where: {split: 5Train}}
