# The OGAN paper's study with the pretrained swappers, on a GRID talker whom they have not seen.
a: video/talker02
protected: 1
b: null
c: video/talker04
methods: [ogan, distorting]
controls: [quiver, noise, edges]
preset: standard
pretrained: true
forger: swap/forger
architectures: [judge, developer]
iterations: [300, 600]
