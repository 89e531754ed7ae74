# Adds your own certificate to compose.yaml. See "Your own certificate" in docs/security.md.
services:
  coordinator:
    environment:
      DORAMI_TLS_CERT: /run/tls/fullchain.pem
      DORAMI_TLS_KEY: /run/tls/privkey.pem
    volumes:
      - type: bind
        source: ${TLS_FOLDER:?put the folder that holds fullchain.pem and privkey.pem in .env}
        target: /run/tls
        read_only: true
