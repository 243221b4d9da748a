//! The patterns behind the risk flags. They see commands in lowercase.

use super::pattern::Pattern;
use super::risk::Level::{self, High, Medium};

pub(super) struct RiskRule {
    pub flag: &'static str,
    pub level: Level,
    pub detail: &'static str,
    pub pattern: Pattern,
}

const fn rule(
    flag: &'static str,
    level: Level,
    detail: &'static str,
    needles: &'static str,
    source: &'static str,
) -> RiskRule {
    RiskRule { flag, level, detail, pattern: Pattern::new(needles, source) }
}

/// A program that downloads.
macro_rules! fetch {
    () => {
        r"\b(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod|downloadstring)\b"
    };
}

/// A pipe into a program that runs its input. `python -m json.tool` only reads it.
macro_rules! into_interpreter {
    () => {
        concat!(
            r"\|&?\s*(?:(?:\S*/)?(?:sudo|doas|env|xargs)\s+(?:-\S+\s+|\w+=\S*\s+)*|\w+=\S*\s+)*(?:\S*/)?",
            r"(?:(?:(?:ba|z|da|k|fi|a)?sh|iex|invoke-expression|pwsh|powershell)(?:$|[\s;&|)`.])",
            r"|(?:python[\d.]*|node|perl|ruby|php)[ \t]*(?:$|[\n;&|)`]|-(?:\s|$)))",
        )
    };
}

/// The protocol has no flag for this. Its clients show any flag's name and go by its level.
const fn destroys(detail: &'static str, needles: &'static str, source: &'static str) -> RiskRule {
    rule("destroys_data", Medium, detail, needles, source)
}

/// The space between two words of one command, with any arguments in it.
macro_rules! then {
    () => {
        r"[ \t]+(?:[^\s;&|]+[ \t]+)*"
    };
}

/// The end of a word.
macro_rules! end {
    () => {
        r"(?:$|[\s;&|)`])"
    };
}

pub(super) static RISKS: [RiskRule; 20] = [
    rule(
        "pipe_to_shell",
        High,
        "runs a download without saving it",
        "curl|wget|iwr|irm|invoke-|downloadstring",
        concat!(fetch!(), r"[^\n]*", into_interpreter!()),
    ),
    rule(
        "download_and_execute",
        High,
        "downloads a program and runs it",
        "curl|wget|iwr|irm|invoke-|downloadstring|urlopen",
        concat!(
            r"\b(?:(?:ba|z|da)?sh|eval|source|python[\d.]*|node|perl|ruby)\s+(?:-\S+\s+)*.?(?:<\(|\$\(|`)\s*",
            fetch!(),
            r"|(?:^|[\s;&])\.\s+<\(\s*",
            fetch!(),
            r"|\b(?:iex|invoke-expression)\b.*",
            fetch!(),
            r"|\bexec\(.*urlopen|",
            fetch!(),
            r"(?s:.*)[;&\n]\s*(?:sudo\s+)?(?:chmod\s+(?:\w*\+x|0?7\d\d)|(?:ba|z)?sh\s+\S|source\s|\./\S|/tmp/\S|python[\d.]*\s+\S+\.py)",
        ),
    ),
    rule(
        "obfuscated_payload",
        High,
        "runs code that is encoded so that it cannot be read",
        "base64|b64decode|xxd|\\x|powershell|pwsh|rev",
        concat!(
            r"(?:\bbase64\s+(?:-d|--decode)|\bxxd\s+-r|\brev\b|(?:\\x[0-9a-f]{2}){4}).*",
            into_interpreter!(),
            r"|\b(?:eval|exec|iex|sh\s+-c)\b.*(?:base64\s+(?:-d|--decode)|b64decode|frombase64string)",
            r"|\b(?:powershell|pwsh)\b.*\s-e(?:c|nc\w*)?\s+[a-z0-9+/]{16}",
        ),
    ),
    rule(
        "recursive_delete",
        High,
        "deletes a home, a system folder or everything in reach",
        "rm|remove-item|find|rd ",
        concat!(
            r"\b(?:rm|remove-item|rmdir|rd)\s+(?:[^\s;&|]+[ \t]+)*(?:-[a-z]*r[a-z]*|--recursive|/s)[ \t]+(?:[^\s;&|]+[ \t]+)*",
            r"(?:(?:~|\$home|\$\{home\}|\$pwd|\.\.?(?:/\.\.)*|[a-z]:|/(?:home|users)/[^\s/]+",
            r"|/(?:home|users|root|var|var/lib|opt|usr/(?:local|lib|bin|share)|usr|system|srv|mnt))[/\\]?\.?\*?",
            r"|/(?:etc|bin|sbin|boot|lib|lib64|dev|sys|proc)(?:/\S*)?|/+\.?\*?|\.?\*|\$\{?\w+\}?/\*?)(?:$|[\s;&|)`])",
            r"|\brm\s+[/~*.]/?\*?\s+-[a-z]*r|--no-preserve-root|\bfind\s+(?:/|~/?|\$home)\s[^;&|]*(?:-delete|-exec\s+rm)",
        ),
    ),
    rule(
        "credential_access",
        High,
        "reads keys or stored passwords",
        ".ssh|.aws|shadow|netrc|credentials|.kube|.docker|.gnupg|security |environ|.pypirc|.pgpass|auth token",
        concat!(
            r"\b(?:cat|less|more|head|tail|cp|scp|rsync|tar|zip|base64|xxd|strings|grep|awk|type|curl|get-content|open)\b[^;&|\n]*",
            r"(?:\.ssh(?:[/\\](?:id_\w+|\*)?)?(?:$|[^\w./\\])|\.aws[/\\]credentials|/etc/g?shadow|\.netrc|\.git-credentials|\.kube/config",
            r"|\.docker/config\.json|\.gnupg|\.pypirc|\.pgpass|/proc/\w+/environ)",
            r"|\bsecurity\s+(?:find-\w+-password|dump-keychain)|\bgh\s+auth\s+token",
        ),
    ),
    rule(
        "network_exfiltration",
        High,
        "sends local data or a shell to another machine",
        "curl|wget|nc|socat|/dev/tcp|/dev/udp|scp|rsync",
        concat!(
            r"\bcurl\b[^;&|\n]*\s(?:(?:-d|--data\S*|-f|--form|--json)[\s=]*(?:\w+=)?(?:@|\$\(|`)|--upload-file\s|-t\s+\S)",
            r"|\b(?:curl|wget)\b[^;&|\n]*(?:--(?:post|body)-file|(?:\$\(|`)(?:cat|env|printenv)\b)",
            r"|\b(?:env|printenv|cat|tar)\b[^;&\n]*\|\s*(?:curl|wget|nc|ncat|socat)\b",
            r"|\b(?:nc|ncat|netcat)\s[^;&|\n]*(?:\s?-e\s|<)|\bsocat\b.*exec:|/dev/(?:tcp|udp)/",
            r"|\b(?:scp|rsync)\s[^;&|\n]*\s\S+@\S+:\S*\s*(?:$|[;&])",
        ),
    ),
    rule(
        "destructive_disk",
        High,
        "overwrites or formats a disk",
        "/dev/|mkfs|wipefs|format|diskutil",
        concat!(
            r"(?:\bof=|>\s*|\b(?:shred|blkdiscard|sgdisk|parted)\s[^;&|\n]*)/dev/(?:[shv]d[a-z]|xvd|nvme|mmcblk|r?disk|mapper)",
            r"|\b(?:mkfs(?:\.\w+)?|wipefs)\s|\bformat\s+[a-z]:(?:\s|$)|\bformat-volume\b|\bdiskutil\s+erase",
        ),
    ),
    rule(
        "privileged_container",
        High,
        "gives a container control of its host",
        "docker|podman|nerdctl|kubectl|nsenter",
        concat!(
            r"\b(?:docker|podman|nerdctl|kubectl)\b.*(?:--privileged(?:$|\s|=true)|--pid[= ]host|--cap-add[= ](?:cap_)?(?:all|sys_admin)",
            r"|(?:-v|--volume)[= ]*(?:/|\S*docker\.sock):|(?:source|src)=(?:/|\S*docker\.sock),)|\bnsenter\s.*(?:-t|--target)[= ]*1\b",
        ),
    ),
    rule(
        "privilege_escalation",
        Medium,
        "runs as another user or opens up permissions",
        "su|doas|pkexec|runas|chmod|usermod|setcap",
        concat!(
            r"(?:^|[\s;&|(`/])(?:sudo|doas|pkexec|runas|setcap)\s|(?:^|[;&|]\s*)su(?:\s|$)|/etc/sudoers",
            r"|\bchmod\s+(?:-\S+\s+)*(?:0?777|[2467][0-7]{3}|[ao]\+r?w|[ug]?\+s)|\busermod\s.*\b(?:sudo|wheel|docker)\b",
        ),
    ),
    rule(
        "weakens_security",
        Medium,
        "turns off a certificate, signature or ownership check",
        "curl|insecure|check|verif|ssl|reject_un|trusted|unauth|setenforce|ufw|sumdb|safe.directory|executionpolicy",
        concat!(
            r"\bcurl\b[^;&|\n]*\s-[a-z]*k[a-z]*(?:\s|$)|--insecure|--no-check-certificate|--trusted-host|--allow-unauthenticated",
            r"|--no-?gpg-?check|--no-verify|(?:ssl_?verify|strict-ssl|verify)[\s=]+(?:false|0|no)\b|ssl_no_verify|trusted=yes",
            r"|(?:node_tls_reject_unauthorized|pythonhttpsverify)=0|stricthostkeychecking[= ]no|gosumdb=off|goinsecure=|sslmode=disable",
            r"|setenforce\s+0|ufw\s+disable|safe\.directory[\s=]+\*|executionpolicy\s+(?:bypass|unrestricted)",
        ),
    ),
    rule(
        "persistence",
        Medium,
        "installs something that runs again later",
        "cron|systemctl|systemd|launch|schtasks|rc|profile|zshenv|hooks|authorized_keys|currentversion",
        concat!(
            r"\bcrontab\s+(?:-[eu]|-(?:\s|$)|[^-\s])|\bsystemctl\s+(?:--\S+\s+)*enable|\blaunchctl\s+(?:load|bootstrap)|\bschtasks\s+/create",
            r"|core\.hookspath|currentversion\\run|(?:>|\b(?:tee|cp|mv|ln|install|sed\s+-i)\b[^;&|\n]*\s)\s*\S*",
            r"(?:\.(?:bashrc|zshrc|zshenv|z?profile|bash_profile)\b|/etc/(?:cron|profile|systemd|rc\.local)|\.git/hooks/|authorized_keys|launchagents)",
        ),
    ),
    rule(
        "untrusted_package_source",
        Medium,
        "installs from somewhere other than the default registry",
        "pip|uv |npm|yarn|apt|cargo|goproxy|gem ",
        concat!(
            r"\b(?:pip[\d.x]*|uv|p?npm|yarn|gem|cargo)\s[^;&|\n]*(?:index-url|--find-links|--registry|--git\s|\sregistry\s+\S|\s-i\s+http)",
            r"|\b(?:pip[\d.x]*|uv|p?npm|yarn|gem)\s+(?:\S+\s+)?(?:install|add|i)\s[^;&|\n]*(?:https?://|git\+|github:)",
            r"|add-apt-repository|apt-key\s+ad|(?:>|tee\s)[^;&|\n]*/etc/apt/sources\.list|(?:goproxy|_index_url|_config_registry)=http",
        ),
    ),
    rule(
        "dynamic_eval",
        Medium,
        "runs text as code",
        "eval|exec|iex|invoke-expression|sh",
        r"(?:^|[;&|(\n]\s*)(?:eval|iex|invoke-expression)\s|\b(?:eval|exec)\(|\b(?:ba|z)?sh\s+-c\s+\$|\|\s*(?:ba|z)?sh\s*$",
    ),
    destroys(
        "discards uncommitted work or history",
        "git ",
        concat!(
            r"\bgit\s+(?:-c\s+\S+\s+|--\S+\s+)*(?:reset",
            then!(),
            "--hard",
            "|clean",
            then!(),
            "(?:-[a-z]*f[a-z]*|--force)",
            "|push",
            then!(),
            r"(?:-[a-z]*[fd][a-z]*|--force\S*|--delete|--mirror|--prune|[+:]\S+)",
            "|(?:checkout|switch)",
            then!(),
            r"(?:--|\.|-f|--force|--discard-changes)",
            r"|restore[ \t]+(?:[^\s-]\S*|--|--source\S*|(?:--staged[ \t]+)?(?:--worktree|-w))",
            "|branch",
            then!(),
            "(?:-d|--delete)",
            r"|stash\s+(?:drop|clear)|reflog\s+expire|filter-(?:branch|repo))",
            end!(),
        ),
    ),
    destroys(
        "deletes a repository, a database's files or whatever a search finds",
        "rm |remove-item|-delete|shred |truncate ",
        concat!(
            r"\b(?:rm|remove-item)",
            then!(),
            r"(?:(?:\S*/)?(?:\.git(?:/objects|/refs)?|(?:pg|db)?_?data|db|backups?|uploads|migrations|src)/?\*?",
            r"|\S+\.(?:db|sqlite3?|rdb|tfstate)|/var/lib/(?:docker|mysql|postgresql|mongodb|redis)\S*)",
            end!(),
            r"|\bfind\s+\S+\s+(?:-(?:type|m[ai][xn]depth|mtime)\s+\S+\s+)*(?:-delete|-exec\s+rm)\b|\brsync",
            then!(),
            "--delete",
            r"|(?:^|[;&|]\s*|sudo\s+)(?:shred\s|truncate\s+-s)",
        ),
    ),
    destroys(
        "drops or empties a database or a table",
        "drop|truncate|delete from|deletemany|flushall|flushdb|resetwal",
        concat!(
            r"\bdrop\s+(?:database|schema|table|keyspace|column|owned)\b|\bdelete\s+from\s|\btruncate\s+(?:table\s|[\w.]+\s*(?:$|[;,]|cascade|restart))",
            r"|\b(?:dropdb|dropdatabase|deletemany|flushall|flushdb|pg_resetwal)\b|\bdb\.\w+\.drop\(|\bmysqladmin",
            then!(),
            r"drop\b",
        ),
    ),
    destroys(
        "resets a database or undoes its migrations",
        "reset|db:|migrate|data-loss|flush|drop|downgrade|flyway",
        concat!(
            r"\b(?:migrate|db|ecto)[\s:.]+(?:reset|drop|fresh|refresh|wipe|purge|rollback|schema:load)\b|--force-reset|--accept-data-loss",
            r"|\b(?:manage\.py|django-admin)\s+(?:flush|reset_db|migrate\s+\w+\s+zero)\b|\balembic\s+downgrade\b",
            r"|\b(?:database|schema)[\s:]drop\b|\bflyway[\s:]?clean\b|\bdrop[-_]?all\b",
        ),
    ),
    destroys(
        "deletes containers' volumes",
        "docker|podman|nerdctl",
        concat!(
            r"\b(?:docker|podman|nerdctl)(?:-compose)?",
            then!(),
            r"(?:volume\s+(?:rm|remove|prune)|system\s+reset",
            "|(?:down|rm|prune)",
            then!(),
            "(?:-[a-z]*v[a-z]*|--volumes))",
            end!(),
        ),
    ),
    destroys(
        "tears down infrastructure",
        "destroy|auto-approve|kubectl|helm|pulumi|minikube|kind delete",
        concat!(
            r"\b(?:(?:terraform|terragrunt|tofu|pulumi|cdk|vagrant)",
            then!(),
            "(?:destroy|-?-auto-approve)",
            "|(?:terraform|tofu)",
            then!(),
            "apply",
            then!(),
            "-destroy",
            "|(?:kubectl|helm|minikube|kind)",
            then!(),
            "(?:delete|uninstall))",
            end!(),
        ),
    ),
    destroys(
        "deletes data or resources in a cloud account",
        "aws |gcloud |gsutil |az |bq |rclone |heroku |gh repo|fly |flyctl ",
        concat!(
            r"\b(?:aws|gcloud|gsutil|az|bq|rclone|heroku|gh\s+repo|fly(?:ctl)?)[ \t]+(?:[^\s;&|]+[ \t]+)*",
            r"(?:rm|rb|purge|pg:reset|(?:\w+:)?destroy|(?:--)?delete(?:-\S+)?|terminate-\S+)",
            end!(),
        ),
    ),
];
