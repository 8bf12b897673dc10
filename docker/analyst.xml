<!-- For ClickHouse's users.d: a read-only login that sees Tickwell's views, and no table. -->
<clickhouse>
    <profiles>
        <analyst>
            <!-- 2, not 1: the /play page and most tools set a setting or two with each query. -->
            <readonly>2</readonly>
        </analyst>
    </profiles>
    <users>
        <analyst>
            <password from_env="ANALYST_PASSWORD"/>
            <networks><ip>::/0</ip></networks>
            <profile>analyst</profile>
            <grants>
                <query>GRANT SELECT ON tickwell.runs</query>
                <query>GRANT SELECT ON tickwell.attempts</query>
                <query>GRANT SELECT ON tickwell.jobs</query>
                <query>GRANT SELECT ON tickwell.upcoming_runs</query>
                <query>GRANT SELECT ON tickwell.freshness</query>
            </grants>
        </analyst>
    </users>
</clickhouse>
