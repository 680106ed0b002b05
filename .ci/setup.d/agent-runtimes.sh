# Node 24, OpenCode and OpenClaw for the live tests of the plugins, and the tools that lint the plugins.
conda_env node24 "nodejs=24.16"
apt_install ripgrep iproute2

# npm_prefix NAME PACKAGE@VERSION...
npm_prefix() {
  local directory="$CI_CACHE/$1" package
  shift
  for package in "$@"; do
    if ! grep -qs "\"version\": *\"${package##*@}\"" "$directory/node_modules/${package%@*}/package.json"; then
      mkdir -p "$directory"
      PATH="$CI_CACHE/node24/bin:$PATH" npm install --prefix "$directory" --ignore-scripts --no-audit --no-fund \
        --no-update-notifier --loglevel error "$@"
      return
    fi
  done
}
npm_prefix opencode opencode-ai@1.19.5
npm_prefix openclaw openclaw@2026.9.6
npm_prefix jslint typescript@5.9.3 oxlint@1.99.0 prettier@3.6.2 @types/node@20.19.9
if [ -e "$CI_CACHE/openclaw/node_modules/openclaw/.openclaw-lifecycle-pending" ]; then
  (cd "$CI_CACHE/openclaw/node_modules/openclaw" && "$CI_CACHE/node24/bin/node" scripts/postinstall-bundled-plugins.mjs)
fi
