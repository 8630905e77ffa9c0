#!/bin/sh
# Runs nginx with its arguments as the directives of its one server. An upstream "app" keeps connections.
cat > nginx.conf <<END
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	keepalive_requests 1000000;
	upstream app { server 127.0.0.1:$PEER; keepalive 16; }
	server { listen 127.0.0.1:$PORT; root www; $* }
}
END
exec nginx -p "$PWD" -e stderr -c nginx.conf
