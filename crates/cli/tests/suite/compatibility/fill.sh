#!/bin/sh
# Stores one of everything that Belljar keeps. stored.rs says what must come back.
set -eu
belljar() { "$BELLJAR" "$@" </dev/null; }

belljar create plain --no-workspace -e COLOUR=blue --label team=red --allow-host example.com
belljar exec plain -- sh -c 'echo kept >file; ln -s file link; echo home >~/note; echo tmp >/tmp/note'
belljar spawn plain -- sh -c 'echo out; echo err >&2; exit 3'
belljar wait plain p2 || test $? = 3
belljar port plain 8000
belljar checkpoint create plain early
belljar exec plain -- sh -c 'echo later >file'
belljar create fork --from early
belljar exec fork -- sh -c 'echo forked >own; rm link'

mkdir folder
for name in edited deleted folder/old; do echo before >$name; done
belljar create held --overlay
belljar exec held -- sh -c 'echo after >edited; echo new >added; rm -r deleted folder; mkdir folder'

git init -q --template= -b main ../origin
git -C ../origin -c user.name=Belljar -c user.email=belljar@example.com commit -q --allow-empty -m First
belljar session start task --repo "$PWD/../origin" --setup 'echo ready >~/setup'
belljar exec task -- sh -c 'echo committed >work'
belljar session commit task -m Unpushed
belljar exec task -- sh -c 'echo dirty >loose'

mkdir ../source
for page in first second; do
  echo $page >../source/index.html
  # shellcheck disable=SC2016
  belljar app deploy site ../source --health / -- sh -c 'exec python3 -m http.server "$PORT"'
done
echo input >../input
belljar worker deploy jobs ../source --id one --input ../input --wait -- cat - index.html

for name in plain fork held task site jobs; do belljar stop $name; done
