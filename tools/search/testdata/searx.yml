# Offline engines only, on a database that the test makes.
general: {debug: false, instance_name: test}
search: {safe_search: 0, autocomplete: "", default_lang: en, ban_time_on_fail: 0, max_ban_time_on_fail: 0}
server: {port: 0, bind_address: 127.0.0.1, secret_key: test, base_url: false, image_proxy: false, http_protocol_version: "1.0"}
ui: {static_path: /usr/share/python3-searx/static, templates_path: /usr/share/python3-searx/templates, default_theme: oscar, default_locale: ""}
outgoing: {request_timeout: 60, useragent_suffix: "", pool_connections: 1, pool_maxsize: 1}
locales: {en: English}
doi_resolvers: {none: "http://127.0.0.1/"}
default_doi_resolver: none
engines:
  - {name: pages, shortcut: p, engine: sqlite, categories: general, database: pages.db,
     query_str: "select * from pages where instr(content, :query)"}
  - {name: broken, shortcut: b, engine: sqlite, categories: news, database: pages.db, query_str: "select * from missing"}
