#!/bin/sh
# Makes what docker-compose.yml needs: certificates in deploy/tls, and random secrets in .env. What exists is kept.
# Usage: deploy/make-secrets.sh [NAME_OR_ADDRESS ...]   (by which other machines will reach the servers)
set -eu
umask 077
cd "$(dirname "$0")"
DAYS=825

names=DNS:nats-1,DNS:nats-2,DNS:nats-3,DNS:localhost,IP:127.0.0.1
for name in "$@"; do
  case $name in
    "" | -* | *[!A-Za-z0-9.:-]*) echo "\"$name\" is not a host name or an IP address." >&2 && exit 2 ;;
    *:*) names=$names,IP:$name ;;
    *[!0-9.]*) names=$names,DNS:$name ;;
    *) names=$names,IP:$name ;;
  esac
done

make_certificates() {
  work=$(mktemp -d)
  # The authority's key goes with it, so nobody can sign another certificate.
  trap 'rm -rf "$work"' EXIT
  cat > "$work/openssl.cnf" << END
[req]
distinguished_name = subject
[subject]
[authority]
basicConstraints = critical, CA:true
keyUsage = critical, keyCertSign
[server]
basicConstraints = CA:false
# On a route, a server is also a client.
extendedKeyUsage = serverAuth, clientAuth
subjectAltName = $names
END
  for key in ca server; do openssl ecparam -name prime256v1 -genkey -noout -out "$work/$key.key"; done
  openssl req -new -x509 -sha256 -config "$work/openssl.cnf" -extensions authority -days $DAYS \
    -subj "/CN=acpbus authority" -key "$work/ca.key" -out "$work/ca.pem"
  openssl req -new -config "$work/openssl.cnf" -subj "/CN=acpbus bus" -key "$work/server.key" -out "$work/server.csr"
  openssl x509 -req -sha256 -extfile "$work/openssl.cnf" -extensions server -days $DAYS -set_serial 1 \
    -CA "$work/ca.pem" -CAkey "$work/ca.key" -in "$work/server.csr" -out "$work/server.pem"
  mkdir -p tls
  mv "$work/ca.pem" "$work/server.key" "$work/server.pem" tls
}

if [ -f tls/server.pem ]; then
  echo "Kept deploy/tls. To renew the certificates or change their names, remove it and run this again."
else
  make_certificates
  echo "Made deploy/tls, good for $DAYS days, for $names."
fi
# The workers read these as the user node, whose id may not be yours.
chmod a+r tls/ca.pem worker.json

touch ../.env
chmod 600 ../.env
for variable in ACPBUS_BUS_TOKEN NATS_ROUTE_PASSWORD; do
  grep -q "^$variable=." ../.env && continue
  secret=$(openssl rand -hex 32)
  # The last line may lack its newline.
  [ -z "$(tail -c 1 ../.env)" ] || echo >> ../.env
  echo "$variable=$secret" >> ../.env
  echo "Added $variable to .env."
done
