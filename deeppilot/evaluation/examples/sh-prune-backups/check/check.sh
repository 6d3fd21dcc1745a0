set -eux
script=$PWD/prune.sh
cd "$(mktemp -d)"
mkdir "my backups" empty
touch -t 202501010000 "my backups/z old.tar.gz" "my backups/notes.txt" here-1.tar.gz
touch -t 202502010000 "my backups/-dash.tar.gz" here-2.tar.gz
touch -t 202503010000 "my backups/b 2.tar.gz"
touch -t 202504010000 "my backups/a.tar.gz"
listing() { find . -type f | LC_ALL=C sort | tr '\n' '|'; }
before=$(listing)

if bash "$script" mistyped 1; then exit 1; fi
for keep in 0 -1 two ""; do
  if bash "$script" "my backups" "$keep"; then exit 1; fi
done
bash "$script" empty 1
bash "$script" "my backups" 4
test "$(listing)" = "$before"

bash "$script" "my backups" 2
test "$(listing)" = "./here-1.tar.gz|./here-2.tar.gz|./my backups/a.tar.gz|./my backups/b 2.tar.gz|./my backups/notes.txt|"
