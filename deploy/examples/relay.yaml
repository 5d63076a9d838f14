# yaml-language-server: $schema=../relay.schema.json
# relay serve --config relay.yaml
version: 1

# Any flag can be a key. These are read once, at start-up.
idle-timeout: 2m
log-format: json

# These reload when the file changes.
routes:
  - udp/20000-20099=game.internal:7000-7099
  - name: lobby
    protocol: tcpudp
    listen: 25565
    to: "[2001:db8::7]:25565"
