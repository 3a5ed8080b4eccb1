#!/bin/sh
# Furnishes a test's own network and mount namespaces, in which the models' hosts are model.py.
set -eu
hosts='api.anthropic.com api.openai.com chatgpt.com cloudcode-pa.googleapis.com oauth2.googleapis.com'
mount --make-rprivate /
ip link set lo up
echo "127.0.0.1 localhost $hosts" >hosts
echo 'nameserver 127.0.0.1' >resolv.conf
echo 'hosts: files dns' >nsswitch.conf
for file in hosts resolv.conf nsswitch.conf; do
  mount --bind "$file" "/etc/$file"
done
[ ! -d /run/nscd ] || mount -t tmpfs none /run/nscd

new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
$new -subj /CN=ca -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
$new -subj /CN=model -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
  -addext basicConstraints=CA:FALSE -addext "subjectAltName=DNS:$(echo "$hosts" | sed 's/ /,DNS:/g')"
touch requests
