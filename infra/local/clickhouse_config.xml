<clickhouse>
    <listen_host>127.0.0.1</listen_host>
    <http_port>$http_port</http_port>
    <tcp_port>$tcp_port</tcp_port>
    <users_config>users.xml</users_config>
    <timezone>UTC</timezone>
    <!-- Every idle thread of these pools wakes now and then; the defaults are for a large host. -->
    <background_schedule_pool_size>8</background_schedule_pool_size>
    <background_common_pool_size>2</background_common_pool_size>
    <background_move_pool_size>1</background_move_pool_size>
    <background_fetches_pool_size>1</background_fetches_pool_size>
    <mark_cache_size>268435456</mark_cache_size>
    $extra
</clickhouse>
