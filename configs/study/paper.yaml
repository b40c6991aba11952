# The OGAN paper's study at its own scale: about 5,000 faces a person, and one video of 444 frames protected.
a: a
protected: 1
b: b
c: c
methods: [ogan, distorting]
controls: [noise, edges]
preset: paper
forger: swap/paper
iterations: [200000, 225000, 250000, 275000, 300000, 325000, 350000, 375000, 400000, 425000, 450000, 475000, 500000]
