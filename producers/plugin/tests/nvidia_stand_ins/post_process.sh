# For tests only. Like Accel-Sim's post-processor, it adds binary twins and a list that names them.
set -eu
if grep -qs '^post_process ' "${TOY_FAULT:-}"; then
  echo 'error: bad line'
  exit 3
fi
cd "$1"
sed 's/\.trace.*/.tracez/' kernelslist_ctx_* >kernelslist.g
while read -r twin; do printf '\050\265\057\375' >"$twin"; done <kernelslist.g
