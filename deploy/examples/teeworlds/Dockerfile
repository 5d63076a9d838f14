FROM debian:12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends teeworlds-server && rm -rf /var/lib/apt/lists/*
WORKDIR /srv
COPY server.cfg start-listed ./
USER 65532
# The server stops if it has no folder to save in.
ENV XDG_DATA_HOME=/tmp
ENTRYPOINT ["/usr/games/teeworlds-server", "-f", "server.cfg"]
