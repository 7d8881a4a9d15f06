name: accept-damage
data: orl-crops
task: reconstruct
normalize: none
rank: 40
repeats: 3
methods:
  - {method: nmf, corrupt: [missing:0.3, missing:0.8]}
  - {method: nmf, loss: cauchy, corrupt: [salt-pepper:0.2, salt-pepper:0.4]}
targets:
  - {of: {corrupt: missing:0.3}, at_most: 11.8}
  - {of: {corrupt: missing:0.8}, at_most: 16.5}
  - {of: {corrupt: salt-pepper:0.2}, at_most: 11.3}
  - {of: {corrupt: salt-pepper:0.4}, at_most: 12.7}
