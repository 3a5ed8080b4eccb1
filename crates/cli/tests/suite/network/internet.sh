#!/bin/sh
# Furnishes a test's own network and mount namespaces, in the folder that internet.py will use.
set -eu
mount --make-rprivate /
ip link set lo up
ip address add 203.0.113.7/32 dev lo
ip address add 10.1.2.3/32 dev lo
echo 'nameserver 127.0.0.1' >resolv.conf
echo '127.0.0.1 localhost' >hosts
echo 'hosts: files dns' >nsswitch.conf
for file in resolv.conf hosts nsswitch.conf; do
  mount --bind "$file" "/etc/$file"
done
# A name cache's socket would lead out of the namespace.
[ ! -d /run/nscd ] || mount -t tmpfs none /run/nscd

certificate() {
  name=$1
  shift
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
    -subj "/CN=$name" -keyout "$name.key" -out "$name.pem" "$@"
}
certificate ca -addext keyUsage=keyCertSign
certificate server -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
  -addext 'subjectAltName=DNS:api.test,DNS:other.test,DNS:far.test,DNS:*.wild.test'
mkdir site
touch events
