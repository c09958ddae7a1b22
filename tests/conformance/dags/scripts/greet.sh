echo "hello, {{ params.name }}"
