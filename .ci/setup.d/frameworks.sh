# The agent frameworks of examples/frameworks, and the runtimes that the Python bridges attach to.
python_env frameworks --compile-bytecode -r examples/frameworks/requirements.txt
python_env crewai --compile-bytecode -r examples/frameworks/requirements-crewai.txt
pip_install --compile-bytecode openai-agents==0.28.0 openai==3.76.1 "celery[redis]==5.7.0"
apt_install redis-server
