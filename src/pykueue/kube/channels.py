"""The channels of exec and attach. In a WebSocket, the first byte of each message is one of these."""

PROTOCOL = "v5.channel.k8s.io"
STDIN, STDOUT, STDERR, ERROR, RESIZE = range(5)
CLOSE = 255  # followed by the channel that has ended
