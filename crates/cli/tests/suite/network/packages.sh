#!/bin/sh
# Puts a Git repository and one package each for pip and npm in the current folder.
set -eu
git init -q source
git -C source -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m cloned
git clone -q --bare source repo.git
git -C repo.git update-server-info

mkdir -p simple/tiny tiny-1.0.dist-info
echo 'print("from pip")' >tiny.py
printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n' >tiny-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >tiny-1.0.dist-info/WHEEL
touch tiny-1.0.dist-info/RECORD
python3 -m zipfile -c simple/tiny/tiny-1.0-py3-none-any.whl tiny.py tiny-1.0.dist-info

mkdir npm package
echo '{"name":"tiny","version":"1.0.0"}' >package/package.json
echo 'console.log("from npm")' >package/index.js
tar czf npm/tiny.tgz package
echo '{"name":"tiny","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"tiny",
  "version":"1.0.0","dist":{"tarball":"https://api.test/npm/tiny.tgz"}}}}' >npm/tiny
