# The OGAN paper's study with the pretrained swappers, on a webcam in dim light.
a: [wild/webcam-man-1.mp4, wild/webcam-man-2.mp4]
frames: 100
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
