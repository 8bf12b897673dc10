<clickhouse>
    <profiles>
        <default/>
        <analyst>
            <!-- 2, not 1: the /play page and most tools set a setting or two with each query. -->
            <readonly>2</readonly>
        </analyst>
    </profiles>
    <quotas><default/></quotas>
    <users>
        <!-- The engine starts as this user, who can have no password and so may do nothing else. -->
        <default>
            <password/>
            <networks><ip>127.0.0.1</ip></networks>
            <grants>
                <query>GRANT SYSTEM LISTEN ON *.*</query>
                <query>GRANT SELECT ON system.numbers</query>
            </grants>
        </default>
        <tickwell>
            <password>$password</password>
            <networks><ip>127.0.0.1</ip></networks>
            <access_management>1</access_management>
        </tickwell>
        <analyst>
            <password>$analyst_password</password>
            <networks><ip>127.0.0.1</ip></networks>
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
