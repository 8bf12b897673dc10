# Sourced, with $root set. A node is many processes, and each would compile every module anew.
unset PYTHONDONTWRITEBYTECODE
export PYTHONPYCACHEPREFIX="$root/.venv/bytecode"
