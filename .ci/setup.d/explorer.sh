# Chromium and Playwright for the explorer's tests, and Graphviz for the reports'. agent-runtimes.sh has the linters.
apt_install chromium graphviz
pip_install playwright==1.66.1
