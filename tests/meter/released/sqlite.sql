-- A dump of a ledger at revision 0001, written by zenbat at commit 95fb59a and killed with a request open.
BEGIN TRANSACTION;
CREATE TABLE accounts (
	id INTEGER NOT NULL, 
	folded_name TEXT NOT NULL, 
	name TEXT NOT NULL, 
	"plan" TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	allowance BIGINT NOT NULL, 
	credit BIGINT NOT NULL, 
	reserved BIGINT NOT NULL, 
	charged BIGINT NOT NULL, 
	day BIGINT NOT NULL, 
	allowance_used BIGINT NOT NULL, 
	minute_start BIGINT NOT NULL, 
	minute_requests BIGINT NOT NULL, 
	period BIGINT NOT NULL, 
	period_calls BIGINT NOT NULL, 
	CONSTRAINT pk_accounts PRIMARY KEY (id), 
	CONSTRAINT uq_accounts_folded_name UNIQUE (folded_name)
);
INSERT INTO "accounts" VALUES(1,'ana','Ana','free',1904644800000,98392,1000000,4096,1608,22044,1608,1904644800000,5,132267,1);
INSERT INTO "accounts" VALUES(2,'bo','bo','none',1904644800000,0,-536,0,536,22044,0,1904644800000,1,132267,0);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE entries (
	id INTEGER NOT NULL, 
	account_id BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	allowance BIGINT NOT NULL, 
	credit BIGINT NOT NULL, 
	charged BIGINT NOT NULL, 
	request_id TEXT, 
	idempotency_key TEXT, 
	CONSTRAINT pk_entries PRIMARY KEY (id), 
	CONSTRAINT fk_entries_account_id FOREIGN KEY(account_id) REFERENCES accounts (id), 
	CONSTRAINT fk_entries_request_id FOREIGN KEY(request_id) REFERENCES requests (id), 
	CONSTRAINT uq_entries_request_id UNIQUE (request_id), 
	CONSTRAINT uq_entries_idempotency_key UNIQUE (idempotency_key)
);
INSERT INTO "entries" VALUES(1,1,'allowance',1904644800000,100000,0,0,NULL,NULL);
INSERT INTO "entries" VALUES(2,1,'charge',1904598000000,-536,0,536,'req_18f84eb2f5d402ba9da5675a9079',NULL);
INSERT INTO "entries" VALUES(3,1,'charge',1904644800000,-536,0,1072,'req_18f84eb2fd6290bb2b96cae48af2',NULL);
INSERT INTO "entries" VALUES(4,1,'charge',1904644800000,-536,0,1608,'req_18f84eb3001882c1e11ba1919947',NULL);
INSERT INTO "entries" VALUES(5,1,'top-up',1904644800000,0,1000000,1608,NULL,'payment-1');
INSERT INTO "entries" VALUES(6,2,'top-up',1904644800000,0,1000000,0,NULL,'payment-2');
INSERT INTO "entries" VALUES(7,2,'charge',1904644800000,0,-536,536,'req_18f84eb30cd360efcf51a146f71f',NULL);
INSERT INTO "entries" VALUES(8,2,'correction',1904644800000,0,-1000000,536,NULL,'chargeback');
CREATE TABLE keys (
	id TEXT NOT NULL, 
	account_id BIGINT NOT NULL, 
	sha256 TEXT NOT NULL, 
	label TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	revoked_at BIGINT, 
	CONSTRAINT pk_keys PRIMARY KEY (id), 
	CONSTRAINT fk_keys_account_id FOREIGN KEY(account_id) REFERENCES accounts (id), 
	CONSTRAINT uq_keys_sha256 UNIQUE (sha256)
);
INSERT INTO "keys" VALUES('zk-8ee955b72010',1,'2840b0bdca9470c2f790273136a2fcb067b9108feb6664c5a58e52e9942252f8','',1904644800000,NULL);
INSERT INTO "keys" VALUES('zk-316f6afa6572',2,'29378c8276a7a31baa0afbe752a3fc1e5ab7d5bb5f71d874637bb03885a02a25','',1904644800000,NULL);
INSERT INTO "keys" VALUES('zk-b01d42dc5c94',1,'d03f2c53e690c2f3d268e3019cddc22be211677c4e52c34e25ca4c3a08cee1c6','Ana''s old laptop é',1904644800000,1904598000000);
CREATE TABLE queue (
	ticket INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	upstream TEXT NOT NULL, 
	request_id TEXT NOT NULL, 
	CONSTRAINT uq_queue_request_id UNIQUE (request_id)
);
INSERT INTO "queue" VALUES(1,'http://127.0.0.1:37105','req_18f84eb313d44c660083b0a957aa');
CREATE TABLE requests (
	id TEXT NOT NULL, 
	account_id BIGINT NOT NULL, 
	key_id TEXT NOT NULL, 
	endpoint TEXT NOT NULL, 
	model TEXT NOT NULL, 
	status TEXT NOT NULL, 
	worker BIGINT, 
	at BIGINT NOT NULL, 
	reserved BIGINT NOT NULL, 
	calls BIGINT NOT NULL, 
	input_tokens BIGINT NOT NULL, 
	cached_tokens BIGINT NOT NULL, 
	output_tokens BIGINT NOT NULL, 
	billed_tokens BIGINT NOT NULL, 
	cost TEXT NOT NULL, 
	basis TEXT, 
	CONSTRAINT pk_requests PRIMARY KEY (id), 
	CONSTRAINT fk_requests_account_id FOREIGN KEY(account_id) REFERENCES accounts (id)
);
INSERT INTO "requests" VALUES('req_18f84eb2f5d402ba9da5675a9079',1,'zk-b01d42dc5c94','/v1/chat/completions','SmolLM2-135M-Instruct','completed',NULL,1904598000000,4096,0,1000,400,500,536,'0.00268','upstream');
INSERT INTO "requests" VALUES('req_18f84eb2fd6290bb2b96cae48af2',1,'zk-8ee955b72010','/v1/messages','SmolLM2-135M-Instruct','completed',NULL,1904644800000,4096,0,1000,400,500,536,'0.00268','upstream');
INSERT INTO "requests" VALUES('req_18f84eb3001882c1e11ba1919947',1,'zk-8ee955b72010','/v1/responses','SmolLM2-135M-Instruct','completed',NULL,1904644800000,4096,0,1000,400,500,536,'0.00268','upstream');
INSERT INTO "requests" VALUES('req_18f84eb30265f31ae29a3c62ab19',1,'zk-8ee955b72010','/v1/chat/completions','by-the-call','completed',NULL,1904644800000,0,1,1000,400,500,0,'0.012','upstream');
INSERT INTO "requests" VALUES('req_18f84eb30587ec917806961a4194',1,'zk-8ee955b72010','/v1/chat/completions','SmolLM2-135M-Instruct','failed',NULL,1904644800000,4096,0,0,0,0,0,'0.00',NULL);
INSERT INTO "requests" VALUES('req_18f84eb30cd360efcf51a146f71f',2,'zk-316f6afa6572','/v1/chat/completions','SmolLM2-135M-Instruct','completed',NULL,1904644800000,4096,0,1000,400,500,536,'0.00268','upstream');
INSERT INTO "requests" VALUES('req_18f84eb313d44c660083b0a957aa',1,'zk-8ee955b72010','/v1/chat/completions','narrow','open',8661534471329517163,1904644800000,4096,0,0,0,0,0,'0.00',NULL);
CREATE INDEX ix_keys_account_id ON keys (account_id);
CREATE INDEX ix_keys_revoked_at ON keys (revoked_at);
CREATE INDEX ix_requests_account_id ON requests (account_id, id);
CREATE INDEX ix_requests_worker ON requests (worker) WHERE worker IS NOT NULL;
CREATE INDEX ix_entries_account_id ON entries (account_id, at, id);
CREATE INDEX ix_queue_upstream ON queue (upstream, ticket);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('queue',1);
COMMIT;
