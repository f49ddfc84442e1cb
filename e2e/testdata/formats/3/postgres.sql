-- A team store of format 3, as pg_dump gives it. Its step uses a launch record in this folder.
CREATE FUNCTION public.refuse_older_guards() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
		BEGIN IF NEW.format < (SELECT version FROM format) THEN RAISE 'this guard is older than its store, which a newer chronoguard has migrated; upgrade chronoguard and restart the guard'; END IF; RETURN NEW; END $$;
CREATE TABLE public.agents (
    name text NOT NULL
);
CREATE TABLE public.announcements (
    seq bigint NOT NULL,
    request text NOT NULL,
    text text NOT NULL
);
ALTER TABLE public.announcements ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.announcements_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.checkpoints (
    seq bigint NOT NULL,
    machine text NOT NULL,
    created bigint NOT NULL,
    text text NOT NULL
);
ALTER TABLE public.checkpoints ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.checkpoints_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.format (
    version bigint NOT NULL
);
CREATE TABLE public.grants (
    id text NOT NULL,
    server_key text NOT NULL,
    server text NOT NULL,
    tool text NOT NULL,
    person text NOT NULL,
    expires bigint NOT NULL,
    project text DEFAULT ''::text NOT NULL,
    kind text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.jobs (
    seq bigint NOT NULL,
    guard text NOT NULL,
    request text NOT NULL,
    state text NOT NULL,
    answer text DEFAULT ''::text NOT NULL
);
ALTER TABLE public.jobs ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.jobs_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.mailboxes (
    agent text NOT NULL,
    waiting bigint NOT NULL,
    carrier text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.members (
    saga_group text NOT NULL,
    member text NOT NULL
);
CREATE TABLE public.messages (
    seq bigint NOT NULL,
    recipient text NOT NULL,
    sender text NOT NULL,
    text text NOT NULL,
    sent bigint NOT NULL,
    delivered bigint DEFAULT 0 NOT NULL,
    discarded boolean DEFAULT false NOT NULL
);
ALTER TABLE public.messages ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.messages_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.pieces (
    digest text NOT NULL,
    content bytea NOT NULL
);
CREATE TABLE public.plans (
    step bigint NOT NULL,
    plan text NOT NULL
);
CREATE TABLE public.requests (
    seq bigint NOT NULL,
    id text NOT NULL,
    digest text NOT NULL,
    image text NOT NULL,
    holder text NOT NULL,
    needed bigint NOT NULL,
    via text NOT NULL,
    created bigint NOT NULL,
    expires bigint NOT NULL,
    state text NOT NULL,
    taken boolean DEFAULT false NOT NULL,
    votes text DEFAULT '[]'::text NOT NULL,
    outcome text DEFAULT ''::text NOT NULL,
    revision bigint DEFAULT 1 NOT NULL,
    slack boolean NOT NULL,
    posted bigint DEFAULT 0 NOT NULL,
    post text DEFAULT ''::text NOT NULL,
    card text NOT NULL
);
ALTER TABLE public.requests ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.requests_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.sagas (
    seq bigint NOT NULL,
    id text NOT NULL,
    scope text NOT NULL,
    owner text NOT NULL,
    state text NOT NULL,
    started bigint NOT NULL,
    idle_at bigint NOT NULL,
    undone_at bigint DEFAULT 0 NOT NULL,
    keep bigint DEFAULT 0 NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    chosen text DEFAULT ''::text NOT NULL,
    title text DEFAULT ''::text NOT NULL
);
ALTER TABLE public.sagas ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.sagas_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.settings (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.sources (
    source text NOT NULL
);
CREATE TABLE public.steps (
    seq bigint NOT NULL,
    saga text NOT NULL,
    place bigint NOT NULL,
    guard text NOT NULL,
    machine text NOT NULL,
    launch text NOT NULL,
    server_key text NOT NULL,
    server text NOT NULL,
    tool text NOT NULL,
    class text NOT NULL,
    arguments text NOT NULL,
    reversibility text NOT NULL,
    request text NOT NULL,
    started bigint NOT NULL,
    status text NOT NULL,
    detail text DEFAULT ''::text NOT NULL,
    partial boolean DEFAULT false NOT NULL,
    progress text DEFAULT '{}'::text NOT NULL,
    revision bigint DEFAULT 0 NOT NULL,
    ended bigint DEFAULT 0 NOT NULL,
    resources text DEFAULT ''::text NOT NULL,
    target text DEFAULT 'mcp'::text NOT NULL,
    call_id text DEFAULT ''::text NOT NULL,
    deadline bigint DEFAULT 0 NOT NULL,
    agent text DEFAULT ''::text NOT NULL,
    env text DEFAULT ''::text NOT NULL,
    consent text DEFAULT '{}'::text NOT NULL,
    redoes bigint DEFAULT 0 NOT NULL,
    format bigint DEFAULT 0 NOT NULL,
    project text DEFAULT ''::text NOT NULL,
    origin text DEFAULT ''::text NOT NULL
);
ALTER TABLE public.steps ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.steps_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.undos (
    seq bigint NOT NULL,
    machine text NOT NULL,
    made bigint NOT NULL,
    steps text NOT NULL,
    merged boolean NOT NULL,
    closed boolean DEFAULT false NOT NULL
);
ALTER TABLE public.undos ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.undos_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (1, '2vma77j5he audit.jsonl', 1798550098927530, 'chronoguard checkpoint v1
records 11
head 08004b6579361fa0394deeeff364162e137739a2c089a09532c4e4a9cc704957
offset 3483
— chronoguard Xs7tr/ORJ+0t81Ss+AdBXKehrQra+FIW6BSYb7xLDqzc16PdKLmC0UDZKCAzBroNAjzJJrx0RhtbmhYtg7bxA8uW+QE=
');
INSERT INTO public.format VALUES (3);
INSERT INTO public.mailboxes VALUES ('reader', 1, '');
INSERT INTO public.messages OVERRIDING SYSTEM VALUE VALUES (1, 'reader', 'sender', 'a waiting message', 1798550098961382, 0, false);
INSERT INTO public.plans VALUES (1, '{"version":2,"recipe":{"atomic":false,"undo":[{"call":"delete_record","paths":{"id":"$.output.structuredContent.id"}}],"irreversible":false,"scopes":["records"],"timeoutMs":5000,"maxRetries":3},"call":{"tool":"create_record","arguments":{"name":"sample"}},"op":"n6neenykya-1","reversibility":"compensable","result":{"failed":false,"text":"{\"id\":\"rec-1\",\"name\":\"sample\"}","raw":{"content":[{"type":"text","text":"{\"id\":\"rec-1\",\"name\":\"sample\"}"}],"structuredContent":{"id":"rec-1","name":"sample"}}},"longResult":false,"interrupted":false}');
INSERT INTO public.sagas OVERRIDING SYSTEM VALUE VALUES (1, 'xiclny4ryn', 'guard n6neenykya', 'n6neenykya', 'committed', 1798550097948222, 1798550397948212, 0, 0, false, '', '');
INSERT INTO public.steps OVERRIDING SYSTEM VALUE VALUES (1, 'xiclny4ryn', 1, 'n6neenykya', '2vma77j5he', 'c51c5b4f783d8105a894bae53352719b', '8453c4d2e7b1aff2c372a9dcce883784', 'demo-shop', 'create_record', 'mutating', '{"name":"sample"}', 'compensable', '', 1798550097921025, 'done', '', false, '{"stage":0,"call":0,"inDoubt":false}', 1, 1798550097955956, '', 'mcp', 'n6neenykya-1', 0, '', '', '{"decision":"allowed"}', 0, 3, '', '');
SELECT pg_catalog.setval('public.announcements_seq_seq', 1, false);
SELECT pg_catalog.setval('public.checkpoints_seq_seq', 1, true);
SELECT pg_catalog.setval('public.jobs_seq_seq', 1, false);
SELECT pg_catalog.setval('public.messages_seq_seq', 1, true);
SELECT pg_catalog.setval('public.requests_seq_seq', 1, false);
SELECT pg_catalog.setval('public.sagas_seq_seq', 1, true);
SELECT pg_catalog.setval('public.steps_seq_seq', 1, true);
SELECT pg_catalog.setval('public.undos_seq_seq', 1, false);
ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.announcements
    ADD CONSTRAINT announcements_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.mailboxes
    ADD CONSTRAINT mailboxes_pkey PRIMARY KEY (agent);
ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_pkey PRIMARY KEY (saga_group, member);
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.pieces
    ADD CONSTRAINT pieces_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (step);
ALTER TABLE ONLY public.requests
    ADD CONSTRAINT requests_id_key UNIQUE (id);
ALTER TABLE ONLY public.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.sagas
    ADD CONSTRAINT sagas_id_key UNIQUE (id);
ALTER TABLE ONLY public.sagas
    ADD CONSTRAINT sagas_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (source);
ALTER TABLE ONLY public.steps
    ADD CONSTRAINT steps_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.undos
    ADD CONSTRAINT undos_pkey PRIMARY KEY (seq);
CREATE INDEX messages_by_recipient ON public.messages USING btree (recipient, delivered, seq);
CREATE INDEX requests_by_digest ON public.requests USING btree (digest, seq);
CREATE INDEX requests_open ON public.requests USING btree (seq) WHERE ((state = ANY (ARRAY['pending'::text, 'approved'::text])) AND (NOT taken));
CREATE INDEX requests_unposted ON public.requests USING btree (seq) WHERE (slack AND (posted < revision));
CREATE INDEX sagas_by_scope ON public.sagas USING btree (scope, seq);
CREATE INDEX sagas_unfinished ON public.sagas USING btree (seq) WHERE (state = ANY (ARRAY['open'::text, 'rolling_back'::text]));
CREATE INDEX steps_by_call ON public.steps USING btree (call_id);
CREATE INDEX steps_by_end ON public.steps USING btree (ended) WHERE (ended > 0);
CREATE INDEX steps_by_saga ON public.steps USING btree (saga, place);
CREATE INDEX steps_running ON public.steps USING btree (saga) WHERE (status = 'running'::text);
CREATE INDEX steps_that_redo ON public.steps USING btree (redoes) WHERE (redoes > 0);
CREATE TRIGGER refuse_older_guards BEFORE INSERT ON public.steps FOR EACH ROW EXECUTE FUNCTION public.refuse_older_guards();
