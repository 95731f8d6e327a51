-- A dump of a ledger at revision 0001, written by zenbat at commit 95fb59a and killed with a request open.
SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.accounts (
    id bigint NOT NULL,
    folded_name text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    plan text NOT NULL,
    created_at bigint NOT NULL,
    allowance bigint NOT NULL,
    credit bigint NOT NULL,
    reserved bigint NOT NULL,
    charged bigint NOT NULL,
    day bigint NOT NULL,
    allowance_used bigint NOT NULL,
    minute_start bigint NOT NULL,
    minute_requests bigint NOT NULL,
    period bigint NOT NULL,
    period_calls bigint NOT NULL
);
CREATE SEQUENCE public.accounts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.accounts_id_seq OWNED BY public.accounts.id;
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.entries (
    id bigint NOT NULL,
    account_id bigint NOT NULL,
    kind text NOT NULL,
    at bigint NOT NULL,
    allowance bigint NOT NULL,
    credit bigint NOT NULL,
    charged bigint NOT NULL,
    request_id text COLLATE pg_catalog."C",
    idempotency_key text COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.entries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.entries_id_seq OWNED BY public.entries.id;
CREATE TABLE public.keys (
    id text NOT NULL COLLATE pg_catalog."C",
    account_id bigint NOT NULL,
    sha256 text NOT NULL COLLATE pg_catalog."C",
    label text NOT NULL,
    created_at bigint NOT NULL,
    revoked_at bigint
);
CREATE TABLE public.queue (
    ticket bigint NOT NULL,
    upstream text NOT NULL,
    request_id text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.queue_ticket_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.queue_ticket_seq OWNED BY public.queue.ticket;
CREATE TABLE public.requests (
    id text NOT NULL COLLATE pg_catalog."C",
    account_id bigint NOT NULL,
    key_id text NOT NULL,
    endpoint text NOT NULL,
    model text NOT NULL,
    status text NOT NULL,
    worker bigint,
    at bigint NOT NULL,
    reserved bigint NOT NULL,
    calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    billed_tokens bigint NOT NULL,
    cost text NOT NULL,
    basis text
);
ALTER TABLE ONLY public.accounts ALTER COLUMN id SET DEFAULT nextval('public.accounts_id_seq'::regclass);
ALTER TABLE ONLY public.entries ALTER COLUMN id SET DEFAULT nextval('public.entries_id_seq'::regclass);
ALTER TABLE ONLY public.queue ALTER COLUMN ticket SET DEFAULT nextval('public.queue_ticket_seq'::regclass);
INSERT INTO public.accounts VALUES (2, 'bo', 'bo', 'none', 1904644800000, 0, -536, 0, 536, 22044, 0, 1904644800000, 1, 132267, 0);
INSERT INTO public.accounts VALUES (1, 'ana', 'Ana', 'free', 1904644800000, 98392, 1000000, 4096, 1608, 22044, 1608, 1904644800000, 5, 132267, 1);
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.entries VALUES (1, 1, 'allowance', 1904644800000, 100000, 0, 0, NULL, NULL);
INSERT INTO public.entries VALUES (2, 1, 'charge', 1904598000000, -536, 0, 536, 'req_18f84eb64efcd1d9ae1f23e7ea84', NULL);
INSERT INTO public.entries VALUES (3, 1, 'charge', 1904644800000, -536, 0, 1072, 'req_18f84eb656508125ca77c120148e', NULL);
INSERT INTO public.entries VALUES (4, 1, 'charge', 1904644800000, -536, 0, 1608, 'req_18f84eb659ee30981dcda0ca4578', NULL);
INSERT INTO public.entries VALUES (5, 1, 'top-up', 1904644800000, 0, 1000000, 1608, NULL, 'payment-1');
INSERT INTO public.entries VALUES (6, 2, 'top-up', 1904644800000, 0, 1000000, 0, NULL, 'payment-2');
INSERT INTO public.entries VALUES (7, 2, 'charge', 1904644800000, 0, -536, 536, 'req_18f84eb665bf61fb6413cafe4632', NULL);
INSERT INTO public.entries VALUES (8, 2, 'correction', 1904644800000, 0, -1000000, 536, NULL, 'chargeback');
INSERT INTO public.keys VALUES ('zk-38aab75c1316', 1, '71df209d0ca682415074c869e4d75efe5b9b78188d9c3ed233835dd0068a0c16', '', 1904644800000, NULL);
INSERT INTO public.keys VALUES ('zk-26b74a07d700', 2, 'bf3df67190ff6ecb5633be0e0d4fe6ede5693ec3f5f2e370ce11a38d20ba74bd', '', 1904644800000, NULL);
INSERT INTO public.keys VALUES ('zk-94cace168b87', 1, 'cacf2dda0ed36439483bc124cede1156c944e5716959fd53899b64228e4c52c0', 'Ana''s old laptop é', 1904644800000, 1904598000000);
INSERT INTO public.queue VALUES (1, 'http://127.0.0.1:40395', 'req_18f84eb668d5222d405b7dbd4b11');
INSERT INTO public.requests VALUES ('req_18f84eb64efcd1d9ae1f23e7ea84', 1, 'zk-94cace168b87', '/v1/chat/completions', 'SmolLM2-135M-Instruct', 'completed', NULL, 1904598000000, 4096, 0, 1000, 400, 500, 536, '0.00268', 'upstream');
INSERT INTO public.requests VALUES ('req_18f84eb656508125ca77c120148e', 1, 'zk-38aab75c1316', '/v1/messages', 'SmolLM2-135M-Instruct', 'completed', NULL, 1904644800000, 4096, 0, 1000, 400, 500, 536, '0.00268', 'upstream');
INSERT INTO public.requests VALUES ('req_18f84eb659ee30981dcda0ca4578', 1, 'zk-38aab75c1316', '/v1/responses', 'SmolLM2-135M-Instruct', 'completed', NULL, 1904644800000, 4096, 0, 1000, 400, 500, 536, '0.00268', 'upstream');
INSERT INTO public.requests VALUES ('req_18f84eb65cd462c7382de3c8e2e6', 1, 'zk-38aab75c1316', '/v1/chat/completions', 'by-the-call', 'completed', NULL, 1904644800000, 0, 1, 1000, 400, 500, 0, '0.012', 'upstream');
INSERT INTO public.requests VALUES ('req_18f84eb660206a5f2d46c70b512c', 1, 'zk-38aab75c1316', '/v1/chat/completions', 'SmolLM2-135M-Instruct', 'failed', NULL, 1904644800000, 4096, 0, 0, 0, 0, 0, '0.00', NULL);
INSERT INTO public.requests VALUES ('req_18f84eb665bf61fb6413cafe4632', 2, 'zk-26b74a07d700', '/v1/chat/completions', 'SmolLM2-135M-Instruct', 'completed', NULL, 1904644800000, 4096, 0, 1000, 400, 500, 536, '0.00268', 'upstream');
INSERT INTO public.requests VALUES ('req_18f84eb668d5222d405b7dbd4b11', 1, 'zk-38aab75c1316', '/v1/chat/completions', 'narrow', 'open', 7847671684829823231, 1904644800000, 4096, 0, 0, 0, 0, 0, '0.00', NULL);
SELECT pg_catalog.setval('public.accounts_id_seq', 2, true);
SELECT pg_catalog.setval('public.entries_id_seq', 8, true);
SELECT pg_catalog.setval('public.queue_ticket_seq', 1, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT pk_accounts PRIMARY KEY (id);
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT pk_entries PRIMARY KEY (id);
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT pk_keys PRIMARY KEY (id);
ALTER TABLE ONLY public.queue
    ADD CONSTRAINT pk_queue PRIMARY KEY (ticket);
ALTER TABLE ONLY public.requests
    ADD CONSTRAINT pk_requests PRIMARY KEY (id);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT uq_accounts_folded_name UNIQUE (folded_name);
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT uq_entries_idempotency_key UNIQUE (idempotency_key);
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT uq_entries_request_id UNIQUE (request_id);
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT uq_keys_sha256 UNIQUE (sha256);
ALTER TABLE ONLY public.queue
    ADD CONSTRAINT uq_queue_request_id UNIQUE (request_id);
CREATE INDEX ix_entries_account_id ON public.entries USING btree (account_id, at, id);
CREATE INDEX ix_keys_account_id ON public.keys USING btree (account_id);
CREATE INDEX ix_keys_revoked_at ON public.keys USING btree (revoked_at);
CREATE INDEX ix_queue_upstream ON public.queue USING btree (upstream, ticket);
CREATE INDEX ix_requests_account_id ON public.requests USING btree (account_id, id);
CREATE INDEX ix_requests_worker ON public.requests USING btree (worker) WHERE (worker IS NOT NULL);
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT fk_entries_account_id FOREIGN KEY (account_id) REFERENCES public.accounts(id);
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT fk_entries_request_id FOREIGN KEY (request_id) REFERENCES public.requests(id);
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT fk_keys_account_id FOREIGN KEY (account_id) REFERENCES public.accounts(id);
ALTER TABLE ONLY public.requests
    ADD CONSTRAINT fk_requests_account_id FOREIGN KEY (account_id) REFERENCES public.accounts(id);
