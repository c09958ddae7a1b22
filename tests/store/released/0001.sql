BEGIN TRANSACTION;
CREATE TABLE account (
	username TEXT NOT NULL, 
	role VARCHAR(32) NOT NULL, 
	password_hash TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT account_pk PRIMARY KEY (username), 
	CONSTRAINT account_role_ck CHECK (role IN ('viewer', 'operator', 'deployer', 'admin'))
);
INSERT INTO "account" VALUES('admin@dexaflow.local','admin','$argon2id$v=19$m=47104,t=1,p=1$/La2yxARANQ7vCMWtPmibg$iToQcSYnH+pRe9xRUkTXl+cNqI6sybDUsnFjNml1J4g','2027-01-02 13:21:31.361934');
CREATE TABLE agent (
	id CHAR(32) NOT NULL, 
	hostname TEXT NOT NULL, 
	last_seq INTEGER NOT NULL, 
	CONSTRAINT agent_pk PRIMARY KEY (id)
);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE asset (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	uri TEXT NOT NULL, 
	"group" TEXT NOT NULL, 
	extra TEXT NOT NULL, 
	watchers TEXT NOT NULL, 
	is_active BOOLEAN NOT NULL, 
	created_at DATETIME NOT NULL, 
	updated_at DATETIME NOT NULL, 
	CONSTRAINT asset_pk PRIMARY KEY (id), 
	CONSTRAINT asset_name_uri_uq UNIQUE (name, uri)
);
INSERT INTO "asset" VALUES(1,'totals','totals','asset','{}','[]',1,'2027-01-02 13:21:35.615560','2027-01-02 13:21:35.615560');
CREATE TABLE asset_alias (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	"group" TEXT NOT NULL, 
	CONSTRAINT asset_alias_pk PRIMARY KEY (id), 
	CONSTRAINT asset_alias_name_uq UNIQUE (name)
);
CREATE TABLE asset_alias_event (
	alias_id INTEGER NOT NULL, 
	event_id INTEGER NOT NULL, 
	CONSTRAINT asset_alias_event_pk PRIMARY KEY (alias_id, event_id), 
	CONSTRAINT asset_alias_event_alias_id_fk FOREIGN KEY(alias_id) REFERENCES asset_alias (id) ON DELETE CASCADE, 
	CONSTRAINT asset_alias_event_event_id_fk FOREIGN KEY(event_id) REFERENCES asset_event (id) ON DELETE CASCADE
);
CREATE TABLE asset_alias_member (
	alias_id INTEGER NOT NULL, 
	asset_id INTEGER NOT NULL, 
	CONSTRAINT asset_alias_member_pk PRIMARY KEY (alias_id, asset_id), 
	CONSTRAINT asset_alias_member_alias_id_fk FOREIGN KEY(alias_id) REFERENCES asset_alias (id) ON DELETE CASCADE, 
	CONSTRAINT asset_alias_member_asset_id_fk FOREIGN KEY(asset_id) REFERENCES asset (id) ON DELETE CASCADE
);
CREATE TABLE asset_event (
	id INTEGER NOT NULL, 
	asset_id INTEGER NOT NULL, 
	timestamp DATETIME NOT NULL, 
	extra TEXT NOT NULL, 
	partition_key TEXT, 
	partition_date DATETIME, 
	source_aliases TEXT NOT NULL, 
	source_dag_id TEXT, 
	source_run_id TEXT, 
	source_task_id TEXT, 
	source_map_index INTEGER NOT NULL, 
	source_try_id CHAR(32), 
	CONSTRAINT asset_event_pk PRIMARY KEY (id), 
	CONSTRAINT asset_event_asset_id_fk FOREIGN KEY(asset_id) REFERENCES asset (id) ON DELETE CASCADE
);
INSERT INTO "asset_event" VALUES(1,1,'2027-01-02 13:21:37.938440','{}',NULL,NULL,'[]','finished','first','total',-1,'01a2d69015ab700496fc9538c75fab27');
CREATE TABLE asset_state_entry (
	asset_id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	value TEXT, 
	updated_at DATETIME NOT NULL, 
	updated_by TEXT NOT NULL, 
	CONSTRAINT asset_state_entry_pk PRIMARY KEY (asset_id, "key"), 
	CONSTRAINT asset_state_entry_asset_id_fk FOREIGN KEY(asset_id) REFERENCES asset (id) ON DELETE CASCADE
);
CREATE TABLE asset_use (
	asset_id INTEGER NOT NULL, 
	dag_id TEXT NOT NULL, 
	role VARCHAR(32) NOT NULL, 
	task_id TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT asset_use_pk PRIMARY KEY (asset_id, dag_id, role, task_id), 
	CONSTRAINT asset_use_asset_id_fk FOREIGN KEY(asset_id) REFERENCES asset (id) ON DELETE CASCADE, 
	CONSTRAINT asset_use_dag_id_fk FOREIGN KEY(dag_id) REFERENCES dag (dag_id) ON DELETE CASCADE, 
	CONSTRAINT asset_use_role_ck CHECK (role IN ('schedule', 'inlet', 'outlet'))
);
INSERT INTO "asset_use" VALUES(1,'finished','outlet','total','2027-01-02 13:21:35.615560');
INSERT INTO "asset_use" VALUES(1,'waiting','schedule','','2027-01-02 13:21:35.615560');
CREATE TABLE audit_entry (
	id CHAR(32) NOT NULL, 
	at DATETIME NOT NULL, 
	event TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	dag_id TEXT, 
	run_id TEXT, 
	task_id TEXT, 
	try_id CHAR(32), 
	extra TEXT NOT NULL, 
	CONSTRAINT audit_entry_pk PRIMARY KEY (id)
);
INSERT INTO "audit_entry" VALUES('01a2d690147e70008865247d3408a906','2027-01-02 13:21:36.382303','create_token','admin@dexaflow.local',NULL,NULL,NULL,NULL,'{"username":"admin@dexaflow.local","password":"***","method":"POST"}');
INSERT INTO "audit_entry" VALUES('01a2d69015277000b24136338652482a','2027-01-02 13:21:36.551209','post_variable','admin@dexaflow.local',NULL,NULL,NULL,NULL,'{"key":"region","value":"***","method":"POST"}');
INSERT INTO "audit_entry" VALUES('01a2d69015447000a4c10d4193ecc569','2027-01-02 13:21:36.580294','post_connection','admin@dexaflow.local',NULL,NULL,NULL,NULL,'{"connection_id":"db","conn_type":"postgres","password":"***","method":"POST"}');
INSERT INTO "audit_entry" VALUES('01a2d69015707000838661c88582ea98','2027-01-02 13:21:36.624278','post_pool','admin@dexaflow.local',NULL,NULL,NULL,NULL,'{"name":"small","slots":2,"method":"POST"}');
INSERT INTO "audit_entry" VALUES('01a2d69015a87000a693ef25f4986fe6','2027-01-02 13:21:36.680998','trigger_dag_run','admin@dexaflow.local','finished','first',NULL,NULL,'{"logical_date":null,"conf":{"count":3},"method":"POST"}');
CREATE TABLE backfill (
	id INTEGER NOT NULL, 
	dag_id TEXT NOT NULL, 
	from_date DATETIME NOT NULL, 
	to_date DATETIME NOT NULL, 
	reprocess VARCHAR(32) NOT NULL, 
	max_active_runs INTEGER NOT NULL, 
	conf TEXT, 
	run_on_latest_version BOOLEAN NOT NULL, 
	user TEXT, 
	first_logical_date DATETIME, 
	is_paused BOOLEAN NOT NULL, 
	created_at DATETIME NOT NULL, 
	updated_at DATETIME NOT NULL, 
	completed_at DATETIME, 
	CONSTRAINT backfill_pk PRIMARY KEY (id), 
	CONSTRAINT backfill_dag_id_fk FOREIGN KEY(dag_id) REFERENCES dag (dag_id) ON DELETE CASCADE, 
	CONSTRAINT backfill_max_active_runs_ck CHECK (max_active_runs >= 1), 
	CONSTRAINT backfill_reprocess_ck CHECK (reprocess IN ('none', 'failed', 'completed'))
);
CREATE TABLE backfill_item (
	backfill_id INTEGER NOT NULL, 
	ordinal INTEGER NOT NULL, 
	info TEXT NOT NULL, 
	run_id TEXT, 
	skip_reason VARCHAR(32), 
	CONSTRAINT backfill_item_pk PRIMARY KEY (backfill_id, ordinal), 
	CONSTRAINT backfill_item_backfill_id_fk FOREIGN KEY(backfill_id) REFERENCES backfill (id) ON DELETE CASCADE, 
	CONSTRAINT backfill_item_skip_reason_ck CHECK (skip_reason IN ('in flight', 'already exists', 'cancelled'))
);
CREATE TABLE callback (
	id CHAR(32) NOT NULL, 
	dag_id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	kind VARCHAR(32) NOT NULL, 
	try_id CHAR(32), 
	try_number INTEGER NOT NULL, 
	task TEXT, 
	reason TEXT, 
	state VARCHAR(32) NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT callback_pk PRIMARY KEY (id), 
	CONSTRAINT callback_dag_id_run_id_fk FOREIGN KEY(dag_id, run_id) REFERENCES run (dag_id, run_id) ON DELETE CASCADE, 
	CONSTRAINT callback_kind_ck CHECK (kind IN ('success', 'failure', 'retry', 'skipped', 'deadline', 'running')), 
	CONSTRAINT callback_state_ck CHECK (state IN ('queued', 'running', 'success', 'failed'))
);
CREATE TABLE connection (
	conn_id TEXT NOT NULL, 
	conn_type TEXT NOT NULL, 
	description TEXT, 
	host TEXT, 
	schema TEXT, 
	login TEXT, 
	password TEXT, 
	port INTEGER, 
	extra TEXT, 
	CONSTRAINT connection_pk PRIMARY KEY (conn_id)
);
INSERT INTO "connection" VALUES('db','postgres',NULL,NULL,NULL,NULL,'gAAAAABrOPngE1Dlf89DfEcPex7kh8_nseZB9PVzsdMQUq_imkTqfXMrpWABexY1WPamD-tfoXvplkD4nMP2Q8aEMuZdrMRM6g==',NULL,NULL);
CREATE TABLE consumed_event (
	dag_id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	event_id INTEGER NOT NULL, 
	CONSTRAINT consumed_event_pk PRIMARY KEY (dag_id, run_id, event_id), 
	CONSTRAINT consumed_event_dag_id_run_id_fk FOREIGN KEY(dag_id, run_id) REFERENCES run (dag_id, run_id) ON DELETE CASCADE, 
	CONSTRAINT consumed_event_event_id_fk FOREIGN KEY(event_id) REFERENCES asset_event (id) ON DELETE CASCADE
);
INSERT INTO "consumed_event" VALUES('waiting','asset_triggered__2027-01-02T13:21:37.938440+00:00_97929488',1);
CREATE TABLE dag (
	dag_id TEXT NOT NULL, 
	version_id CHAR(32) NOT NULL, 
	project TEXT NOT NULL, 
	file TEXT NOT NULL, 
	scheduling_state VARCHAR(32) NOT NULL, 
	is_stale BOOLEAN NOT NULL, 
	last_parsed_at DATETIME NOT NULL, 
	last_parse_duration DOUBLE NOT NULL, 
	display_name TEXT NOT NULL, 
	owners TEXT NOT NULL, 
	timetable_type TEXT NOT NULL, 
	next_logical_date DATETIME, 
	next_interval_start DATETIME, 
	next_interval_end DATETIME, 
	next_run_after DATETIME, 
	last_scheduled TEXT, 
	CONSTRAINT dag_pk PRIMARY KEY (dag_id), 
	CONSTRAINT dag_scheduling_state_ck CHECK (scheduling_state IN ('active', 'draining', 'paused'))
);
INSERT INTO "dag" VALUES('finished','01a2d690117f700090b2f493ab0d33fd','kept','kept.py','active',0,'2027-01-02 13:21:35.615560',0.0646062889991299,'finished','airflow','NullTimetable',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "dag" VALUES('waiting','01a2d690117f70018a4c44fa41a2ac0a','kept','kept.py','active',0,'2027-01-02 13:21:35.615560',0.0646062889991299,'waiting','airflow','AssetTriggeredTimetable',NULL,NULL,NULL,NULL,NULL);
CREATE TABLE dag_tag (
	dag_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	CONSTRAINT dag_tag_pk PRIMARY KEY (dag_id, name), 
	CONSTRAINT dag_tag_dag_id_fk FOREIGN KEY(dag_id) REFERENCES dag (dag_id) ON DELETE CASCADE
);
INSERT INTO "dag_tag" VALUES('finished','kept');
CREATE TABLE dag_warning (
	dag_id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	message TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT dag_warning_pk PRIMARY KEY (dag_id, kind), 
	CONSTRAINT dag_warning_dag_id_fk FOREIGN KEY(dag_id) REFERENCES dag (dag_id) ON DELETE CASCADE
);
CREATE TABLE deadline (
	id CHAR(32) NOT NULL, 
	dag_id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	alert INTEGER NOT NULL, 
	name TEXT, 
	due_at DATETIME NOT NULL, 
	missed BOOLEAN NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT deadline_pk PRIMARY KEY (id), 
	CONSTRAINT deadline_dag_id_run_id_fk FOREIGN KEY(dag_id, run_id) REFERENCES run (dag_id, run_id) ON DELETE CASCADE
);
CREATE TABLE deployment (
	project TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	bundle TEXT NOT NULL, 
	source TEXT NOT NULL, 
	action VARCHAR(32) NOT NULL, 
	"commit" TEXT, 
	deployed_by TEXT NOT NULL, 
	deployed_at DATETIME NOT NULL, 
	previous INTEGER, 
	is_current BOOLEAN NOT NULL, 
	CONSTRAINT deployment_pk PRIMARY KEY (project, number), 
	CONSTRAINT deployment_action_ck CHECK (action IN ('deploy', 'rollback', 'promote'))
);
CREATE TABLE execution (
	id CHAR(32) NOT NULL, 
	agent_id CHAR(32) NOT NULL, 
	kind VARCHAR(32) NOT NULL, 
	subject_id CHAR(32) NOT NULL, 
	dag_id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	task_id TEXT, 
	iteration INTEGER NOT NULL, 
	map_index INTEGER NOT NULL, 
	stop_reason TEXT, 
	CONSTRAINT execution_pk PRIMARY KEY (id), 
	CONSTRAINT execution_kind_ck CHECK (kind IN ('task', 'trigger', 'callback'))
);
CREATE TABLE favorite (
	dag_id TEXT NOT NULL, 
	username TEXT NOT NULL, 
	CONSTRAINT favorite_pk PRIMARY KEY (dag_id, username), 
	CONSTRAINT favorite_dag_id_fk FOREIGN KEY(dag_id) REFERENCES dag (dag_id) ON DELETE CASCADE, 
	CONSTRAINT favorite_username_fk FOREIGN KEY(username) REFERENCES account (username) ON DELETE CASCADE
);
CREATE TABLE import_failure (
	id INTEGER NOT NULL, 
	project TEXT NOT NULL, 
	file TEXT NOT NULL, 
	message TEXT NOT NULL, 
	line INTEGER, 
	at DATETIME NOT NULL, 
	CONSTRAINT import_failure_pk PRIMARY KEY (project, file)
);
CREATE TABLE input_request (
	try_id CHAR(32) NOT NULL, 
	subject TEXT NOT NULL, 
	body TEXT, 
	options TEXT NOT NULL, 
	defaults TEXT, 
	multiple BOOLEAN NOT NULL, 
	params TEXT NOT NULL, 
	assigned_users TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	responded_at DATETIME, 
	responded_by TEXT, 
	chosen_options TEXT, 
	params_input TEXT NOT NULL, 
	CONSTRAINT input_request_pk PRIMARY KEY (try_id), 
	CONSTRAINT input_request_try_id_fk FOREIGN KEY(try_id) REFERENCES task_instance (id) ON DELETE CASCADE
);
INSERT INTO "input_request" VALUES('01a2d6901a927003848cc4809e3e6b3d','Publish?',NULL,'["Approve","Reject"]',NULL,0,'{}','[]','2027-01-02 13:21:38.044212',NULL,NULL,NULL,'{}');
CREATE TABLE lease (
	id INTEGER NOT NULL, 
	generation INTEGER NOT NULL, 
	holder CHAR(32) NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	is_draining BOOLEAN NOT NULL, 
	CONSTRAINT lease_pk PRIMARY KEY (id), 
	CONSTRAINT lease_generation_uq UNIQUE (generation)
);
CREATE TABLE owed_alert (
	id CHAR(32) NOT NULL, 
	dag_id TEXT NOT NULL, 
	job TEXT NOT NULL, 
	attempts INTEGER NOT NULL, 
	due_at DATETIME NOT NULL, 
	CONSTRAINT owed_alert_pk PRIMARY KEY (id), 
	CONSTRAINT owed_alert_dag_id_fk FOREIGN KEY(dag_id) REFERENCES dag (dag_id) ON DELETE CASCADE
);
CREATE TABLE partition_run (
	id INTEGER NOT NULL, 
	dag_id TEXT NOT NULL, 
	partition_key TEXT NOT NULL, 
	partition_date DATETIME, 
	mappers_digest TEXT NOT NULL, 
	requirements TEXT NOT NULL, 
	arrivals TEXT NOT NULL, 
	run_id TEXT, 
	created_at DATETIME NOT NULL, 
	updated_at DATETIME NOT NULL, 
	CONSTRAINT partition_run_pk PRIMARY KEY (id), 
	CONSTRAINT partition_run_dag_id_fk FOREIGN KEY(dag_id) REFERENCES dag (dag_id) ON DELETE CASCADE, 
	CONSTRAINT partition_run_dag_id_run_id_fk FOREIGN KEY(dag_id, run_id) REFERENCES run (dag_id, run_id) ON DELETE CASCADE
);
CREATE TABLE pool (
	name TEXT NOT NULL, 
	slots INTEGER NOT NULL, 
	description TEXT, 
	include_deferred BOOLEAN NOT NULL, 
	CONSTRAINT pool_pk PRIMARY KEY (name), 
	CONSTRAINT pool_slots_ck CHECK (slots >= -1)
);
INSERT INTO "pool" VALUES('default_pool',128,'Default pool',0);
INSERT INTO "pool" VALUES('small',2,NULL,0);
CREATE TABLE queued_event (
	dag_id TEXT NOT NULL, 
	event_id INTEGER NOT NULL, 
	asset_id INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT queued_event_pk PRIMARY KEY (dag_id, event_id), 
	CONSTRAINT queued_event_dag_id_fk FOREIGN KEY(dag_id) REFERENCES dag (dag_id) ON DELETE CASCADE, 
	CONSTRAINT queued_event_event_id_fk FOREIGN KEY(event_id) REFERENCES asset_event (id) ON DELETE CASCADE
);
CREATE TABLE refusal (
	agent_id CHAR(32) NOT NULL, 
	seq INTEGER NOT NULL, 
	error TEXT NOT NULL, 
	CONSTRAINT refusal_pk PRIMARY KEY (agent_id, seq), 
	CONSTRAINT refusal_agent_id_fk FOREIGN KEY(agent_id) REFERENCES agent (id) ON DELETE CASCADE
);
CREATE TABLE region (
	id CHAR(32) NOT NULL, 
	dag_id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	node_id TEXT NOT NULL, 
	parent_id CHAR(32), 
	parent_index INTEGER, 
	forked_from_id CHAR(32), 
	resumes_from_index INTEGER NOT NULL, 
	CONSTRAINT region_pk PRIMARY KEY (id), 
	CONSTRAINT region_dag_id_run_id_fk FOREIGN KEY(dag_id, run_id) REFERENCES run (dag_id, run_id) ON DELETE CASCADE
);
INSERT INTO "region" VALUES('01a2d69015ab7002ae5d8099f4bd18d0','finished','first','double',NULL,NULL,NULL,0);
CREATE TABLE rendered_fields (
	try_id CHAR(32) NOT NULL, 
	fields TEXT NOT NULL, 
	CONSTRAINT rendered_fields_pk PRIMARY KEY (try_id), 
	CONSTRAINT rendered_fields_try_id_fk FOREIGN KEY(try_id) REFERENCES task_instance (id) ON DELETE CASCADE
);
INSERT INTO "rendered_fields" VALUES('01a2d69015ab7001b4ac8d38338553f8','{"templates_dict":null,"op_args":[],"op_kwargs":{}}');
INSERT INTO "rendered_fields" VALUES('01a2d69015ab7003a4fa652fac0edf02','{"templates_dict":null,"op_args":[],"op_kwargs":{"number":0}}');
INSERT INTO "rendered_fields" VALUES('01a2d690185c7000be12077dbf42d503','{"templates_dict":null,"op_args":[],"op_kwargs":{"number":1}}');
INSERT INTO "rendered_fields" VALUES('01a2d690185c7001baaf1a5a5ee03a56','{"templates_dict":null,"op_args":[],"op_kwargs":{"number":2}}');
INSERT INTO "rendered_fields" VALUES('01a2d69019bc7000a56b7c40e1a55c3a','{"templates_dict":null,"op_args":[],"op_kwargs":{"number":1}}');
INSERT INTO "rendered_fields" VALUES('01a2d69019c470009bc1fe4bf7ff99f3','{"templates_dict":null,"op_args":[],"op_kwargs":{"number":0}}');
INSERT INTO "rendered_fields" VALUES('01a2d6901a23700090deeb1199dec908','{"templates_dict":null,"op_args":[],"op_kwargs":{"number":2}}');
INSERT INTO "rendered_fields" VALUES('01a2d69015ab700496fc9538c75fab27','{"templates_dict":null,"op_args":["LazyXComSequence(<unevaluated length>)"],"op_kwargs":{}}');
INSERT INTO "rendered_fields" VALUES('01a2d6901a927003848cc4809e3e6b3d','{"subject":"Publish?","body":null}');
INSERT INTO "rendered_fields" VALUES('01a2d6901a927002826390bccb058f3d','{"target_time":"2999-01-01"}');
CREATE TABLE replica (
	id CHAR(32) NOT NULL, 
	host TEXT NOT NULL, 
	port INTEGER NOT NULL, 
	agent_port INTEGER NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT replica_pk PRIMARY KEY (id)
);
CREATE TABLE run (
	id CHAR(32) NOT NULL, 
	dag_id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	version_id CHAR(32) NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	run_type VARCHAR(32) NOT NULL, 
	triggered_by VARCHAR(32) NOT NULL, 
	triggering_user_name TEXT, 
	conf TEXT NOT NULL, 
	note TEXT, 
	clear_number INTEGER NOT NULL, 
	backfill_id INTEGER, 
	logical_date DATETIME, 
	data_interval_start DATETIME, 
	data_interval_end DATETIME, 
	partition_key TEXT, 
	partition_date DATETIME, 
	run_after DATETIME NOT NULL, 
	queued_at DATETIME, 
	start_date DATETIME, 
	end_date DATETIME, 
	CONSTRAINT run_pk PRIMARY KEY (dag_id, run_id), 
	CONSTRAINT run_dag_id_fk FOREIGN KEY(dag_id) REFERENCES dag (dag_id) ON DELETE CASCADE, 
	CONSTRAINT run_version_id_fk FOREIGN KEY(version_id) REFERENCES version (id) DEFERRABLE INITIALLY DEFERRED, 
	CONSTRAINT run_dag_id_logical_date_uq UNIQUE (dag_id, logical_date), 
	CONSTRAINT run_id_uq UNIQUE (id), 
	CONSTRAINT run_state_ck CHECK (state IN ('queued', 'running', 'success', 'failed')), 
	CONSTRAINT run_run_type_ck CHECK (run_type IN ('manual', 'scheduled', 'backfill', 'operator_triggered', 'asset_triggered', 'asset_materialization')), 
	CONSTRAINT run_triggered_by_ck CHECK (triggered_by IN ('cli', 'operator', 'rest_api', 'ui', 'test', 'timetable', 'asset', 'backfill'))
);
INSERT INTO "run" VALUES('01a2d69015ab70008b34401bb1398f03','finished','first','01a2d690117f700090b2f493ab0d33fd','success','manual','rest_api','admin@dexaflow.local','{"count":3}',NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'2027-01-02 13:21:36.683460','2027-01-02 13:21:36.683460','2027-01-02 13:21:36.683460','2027-01-02 13:21:37.938440');
INSERT INTO "run" VALUES('01a2d6901a927000a8f4c0592d11597f','waiting','asset_triggered__2027-01-02T13:21:37.938440+00:00_97929488','01a2d690117f70018a4c44fa41a2ac0a','running','asset_triggered','asset',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'2027-01-02 13:21:37.938440','2027-01-02 13:21:37.938440','2027-01-02 13:21:37.938440',NULL);
CREATE TABLE secret_grant (
	codebase TEXT NOT NULL, 
	connections TEXT, 
	variables TEXT, 
	CONSTRAINT secret_grant_pk PRIMARY KEY (codebase)
);
CREATE TABLE task_instance (
	id CHAR(32) NOT NULL, 
	dag_id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	iteration INTEGER NOT NULL, 
	map_index INTEGER NOT NULL, 
	region_id CHAR(32), 
	is_current BOOLEAN NOT NULL, 
	version_id CHAR(32) NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	state_reason TEXT, 
	try_number INTEGER NOT NULL, 
	max_tries INTEGER NOT NULL, 
	due_at DATETIME, 
	redispatches INTEGER NOT NULL, 
	reschedule_count INTEGER NOT NULL, 
	first_poke_at DATETIME, 
	resumption TEXT, 
	map_length INTEGER, 
	branch TEXT, 
	scheduled_at DATETIME, 
	queued_at DATETIME, 
	start_date DATETIME, 
	end_date DATETIME, 
	updated_at DATETIME NOT NULL, 
	hostname TEXT, 
	unixname TEXT, 
	pid INTEGER, 
	display_name TEXT NOT NULL, 
	operator_class TEXT NOT NULL, 
	operator_name TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	pool_slots INTEGER NOT NULL, 
	queue TEXT NOT NULL, 
	priority_weight INTEGER NOT NULL, 
	rendered_map_index TEXT, 
	note TEXT, 
	CONSTRAINT task_instance_pk PRIMARY KEY (id), 
	CONSTRAINT task_instance_dag_id_run_id_fk FOREIGN KEY(dag_id, run_id) REFERENCES run (dag_id, run_id) ON DELETE CASCADE, 
	CONSTRAINT task_instance_place_ck CHECK (iteration >= 0 AND map_index >= -1 AND try_number >= 0), 
	CONSTRAINT task_instance_state_ck CHECK (state IN ('none', 'scheduled', 'queued', 'running', 'restarting', 'up_for_retry', 'up_for_reschedule', 'deferred', 'awaiting_input', 'success', 'failed', 'skipped', 'upstream_failed', 'removed'))
);
INSERT INTO "task_instance" VALUES('01a2d69015ab7001b4ac8d38338553f8','finished','first','numbers',0,-1,NULL,1,'01a2d690117f700090b2f493ab0d33fd','success',NULL,1,0,NULL,0,0,NULL,NULL,3,NULL,'2027-01-02 13:21:36.683460','2027-01-02 13:21:36.683460','2027-01-02 13:21:37.326451','2027-01-02 13:21:37.371003','2027-01-02 13:21:37.372672',NULL,NULL,10428,'numbers','_PythonDecoratedOperator','@task','default_pool',1,'default',3,NULL,NULL);
INSERT INTO "task_instance" VALUES('01a2d69015ab7003a4fa652fac0edf02','finished','first','double',0,0,'01a2d69015ab7002ae5d8099f4bd18d0',0,'01a2d690117f700090b2f493ab0d33fd','failed',NULL,1,1,NULL,0,0,NULL,NULL,NULL,NULL,'2027-01-02 13:21:37.372672','2027-01-02 13:21:37.372672','2027-01-02 13:21:37.393524','2027-01-02 13:21:37.670905','2027-01-02 13:21:37.732818',NULL,NULL,10429,'double','_PythonDecoratedOperator','@task','default_pool',1,'default',2,NULL,NULL);
INSERT INTO "task_instance" VALUES('01a2d69015ab700496fc9538c75fab27','finished','first','total',0,-1,NULL,1,'01a2d690117f700090b2f493ab0d33fd','success',NULL,1,0,NULL,0,0,NULL,NULL,NULL,NULL,'2027-01-02 13:21:37.861783','2027-01-02 13:21:37.861783','2027-01-02 13:21:37.881302','2027-01-02 13:21:37.937558','2027-01-02 13:21:37.938440',NULL,NULL,10442,'total','_PythonDecoratedOperator','@task','default_pool',1,'default',1,NULL,NULL);
INSERT INTO "task_instance" VALUES('01a2d690185c7000be12077dbf42d503','finished','first','double',0,1,'01a2d69015ab7002ae5d8099f4bd18d0',0,'01a2d690117f700090b2f493ab0d33fd','failed',NULL,1,1,NULL,0,0,NULL,NULL,NULL,NULL,'2027-01-02 13:21:37.372672','2027-01-02 13:21:37.372672','2027-01-02 13:21:37.407339','2027-01-02 13:21:37.650425','2027-01-02 13:21:37.724593',NULL,NULL,10431,'double','_PythonDecoratedOperator','@task','default_pool',1,'default',2,NULL,NULL);
INSERT INTO "task_instance" VALUES('01a2d690185c7001baaf1a5a5ee03a56','finished','first','double',0,2,'01a2d69015ab7002ae5d8099f4bd18d0',0,'01a2d690117f700090b2f493ab0d33fd','failed',NULL,1,1,NULL,0,0,NULL,NULL,NULL,NULL,'2027-01-02 13:21:37.372672','2027-01-02 13:21:37.372672','2027-01-02 13:21:37.461991','2027-01-02 13:21:37.761477','2027-01-02 13:21:37.827851',NULL,NULL,10433,'double','_PythonDecoratedOperator','@task','default_pool',1,'default',2,NULL,NULL);
INSERT INTO "task_instance" VALUES('01a2d69019bc7000a56b7c40e1a55c3a','finished','first','double',0,1,'01a2d69015ab7002ae5d8099f4bd18d0',1,'01a2d690117f700090b2f493ab0d33fd','success',NULL,2,1,NULL,0,0,NULL,NULL,1,NULL,'2027-01-02 13:21:37.724593','2027-01-02 13:21:37.724593','2027-01-02 13:21:37.734448','2027-01-02 13:21:37.799402','2027-01-02 13:21:37.804131',NULL,NULL,10434,'double','_PythonDecoratedOperator','@task','default_pool',1,'default',2,NULL,NULL);
INSERT INTO "task_instance" VALUES('01a2d69019c470009bc1fe4bf7ff99f3','finished','first','double',0,0,'01a2d69015ab7002ae5d8099f4bd18d0',1,'01a2d690117f700090b2f493ab0d33fd','success',NULL,2,1,NULL,0,0,NULL,NULL,1,NULL,'2027-01-02 13:21:37.732818','2027-01-02 13:21:37.732818','2027-01-02 13:21:37.740647','2027-01-02 13:21:37.791054','2027-01-02 13:21:37.804131',NULL,NULL,10437,'double','_PythonDecoratedOperator','@task','default_pool',1,'default',2,NULL,NULL);
INSERT INTO "task_instance" VALUES('01a2d6901a23700090deeb1199dec908','finished','first','double',0,2,'01a2d69015ab7002ae5d8099f4bd18d0',1,'01a2d690117f700090b2f493ab0d33fd','success',NULL,2,1,NULL,0,0,NULL,NULL,1,NULL,'2027-01-02 13:21:37.827851','2027-01-02 13:21:37.827851','2027-01-02 13:21:37.834807','2027-01-02 13:21:37.860553','2027-01-02 13:21:37.861783',NULL,NULL,10441,'double','_PythonDecoratedOperator','@task','default_pool',1,'default',2,NULL,NULL);
INSERT INTO "task_instance" VALUES('01a2d6901a927002826390bccb058f3d','waiting','asset_triggered__2027-01-02T13:21:37.938440+00:00_97929488','deferred',0,-1,NULL,1,'01a2d690117f70018a4c44fa41a2ac0a','deferred',NULL,1,0,NULL,0,0,NULL,'{"method":"execute_complete"}',NULL,NULL,'2027-01-02 13:21:37.938440','2027-01-02 13:21:37.938440','2027-01-02 13:21:37.958239',NULL,'2027-01-02 13:21:38.088686',NULL,NULL,10444,'deferred','DateTimeSensorAsync','DateTimeSensorAsync','default_pool',1,'default',1,NULL,NULL);
INSERT INTO "task_instance" VALUES('01a2d6901a927003848cc4809e3e6b3d','waiting','asset_triggered__2027-01-02T13:21:37.938440+00:00_97929488','asks',0,-1,NULL,1,'01a2d690117f70018a4c44fa41a2ac0a','awaiting_input',NULL,1,0,NULL,0,0,NULL,'{"method":"execute_complete"}',NULL,NULL,'2027-01-02 13:21:37.938440','2027-01-02 13:21:37.938440','2027-01-02 13:21:37.958333',NULL,'2027-01-02 13:21:38.113017',NULL,NULL,10446,'asks','ApprovalOperator','ApprovalOperator','default_pool',1,'default',1,NULL,NULL);
CREATE TABLE task_state_entry (
	dag_id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	iteration INTEGER NOT NULL, 
	map_index INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	value TEXT, 
	updated_at DATETIME NOT NULL, 
	expires_at DATETIME, 
	CONSTRAINT task_state_entry_pk PRIMARY KEY (dag_id, run_id, task_id, iteration, map_index, "key"), 
	CONSTRAINT task_state_entry_dag_id_run_id_fk FOREIGN KEY(dag_id, run_id) REFERENCES run (dag_id, run_id) ON DELETE CASCADE
);
CREATE TABLE token (
	id TEXT NOT NULL, 
	username TEXT NOT NULL, 
	name TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	expires_at DATETIME NOT NULL, 
	CONSTRAINT token_pk PRIMARY KEY (id), 
	CONSTRAINT token_username_fk FOREIGN KEY(username) REFERENCES account (username) ON DELETE CASCADE
);
INSERT INTO "token" VALUES('d13ac23bb4f679016113c8bc734a13df','admin@dexaflow.local','login','2027-01-02 13:21:36.374329','2027-01-03 13:21:36.374329');
CREATE TABLE "trigger" (
	try_id CHAR(32) NOT NULL, 
	classpath TEXT NOT NULL, 
	kwargs TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT trigger_pk PRIMARY KEY (try_id), 
	CONSTRAINT trigger_try_id_fk FOREIGN KEY(try_id) REFERENCES task_instance (id) ON DELETE CASCADE
);
INSERT INTO "trigger" VALUES('01a2d6901a927002826390bccb058f3d','airflow.providers.standard.triggers.temporal.DateTimeTrigger','gAAAAABrOPnihqV7kVxUTfdm6Dus3qc8dLm2nP5xJDgsAnG_k4s3nmgq8Z4LAlBuuwyOwkQREf39mtFLG8KAc9oErS8pI79KvJC1X6v4f67rDEd9p5Avxeg47pOh3k8wBUn4eIgjgrb92gNaztVxA7alh1-VUKMEqBT0oxqm75WE9Y4a1JDyu2LKU5e2UK3oe98cHbDEbznVhPeSEyA_guUgVnf_DApGN6UFktIbGLGAK1A6gXAbeWryrOtu3D2g3xpnkF0sdAntEVK2GXXyp5HQzAGxx6GbVT9T7lo8JTEGwLjyJ-biSIsg1RLyHeTKBBFGoTBjlDQ7_cf54a7JdEQlmaQ8ZIWtIA==','2027-01-02 13:21:38.088686');
CREATE TABLE variable (
	"key" TEXT NOT NULL, 
	value TEXT, 
	description TEXT, 
	CONSTRAINT variable_pk PRIMARY KEY ("key")
);
INSERT INTO "variable" VALUES('region','gAAAAABrOPngEftFTthgjdZN2vlnX_h_rJhSvM0a9MVnvqMDnyGMxIyX17ZoJfaKz1oXNBD6nlCI0C8QDILJikUPpHf-4m_44Q==',NULL);
CREATE TABLE version (
	id CHAR(32) NOT NULL, 
	dag_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	origin TEXT NOT NULL, 
	spec TEXT NOT NULL, 
	source TEXT NOT NULL, 
	CONSTRAINT version_pk PRIMARY KEY (id), 
	CONSTRAINT version_dag_id_fk FOREIGN KEY(dag_id) REFERENCES dag (dag_id) ON DELETE CASCADE, 
	CONSTRAINT version_dag_id_number_uq UNIQUE (dag_id, number)
);
INSERT INTO "version" VALUES('01a2d690117f700090b2f493ab0d33fd','finished',1,'3316c86766431f410674048d7e0761623059ffb94f515a5b6a14ea4b81b6474c','2027-01-02 13:21:35.615560','{"project":"kept","file":"kept.py","bundle":null}','{"dag_id":"finished","tasks":[{"task_id":"numbers","retry_delay":"PT300S","retry_exponential_backoff":0.0,"pool":"default_pool","weight_rule":"downstream","queue":"default","callbacks":[],"operator_class":"_PythonDecoratedOperator","operator_module":"airflow.providers.standard.decorators.python","operator_name":"@task","owner":"airflow","ui_color":"#ffefeb","ui_fgcolor":"#000","template_fields":["templates_dict","op_args","op_kwargs"]},{"task_id":"double","upstream":["numbers"],"expansion":{"type":"Product","sources":[{"type":"Output","task_id":"numbers"}]},"retries":1,"retry_delay":"P0D","retry_exponential_backoff":0.0,"pool":"default_pool","weight_rule":"downstream","queue":"default","callbacks":[],"operator_class":"_PythonDecoratedOperator","operator_module":"airflow.providers.standard.decorators.python","operator_name":"@task","owner":"airflow","ui_color":"#ffefeb","ui_fgcolor":"#000","template_fields":["templates_dict","op_args","op_kwargs"]},{"task_id":"total","upstream":["double"],"retry_delay":"PT300S","retry_exponential_backoff":0.0,"pool":"default_pool","weight_rule":"downstream","queue":"default","callbacks":[],"outlets":[{"type":"Asset","name":"totals","uri":"totals"}],"operator_class":"_PythonDecoratedOperator","operator_module":"airflow.providers.standard.decorators.python","operator_name":"@task","owner":"airflow","ui_color":"#ffefeb","ui_fgcolor":"#000","template_fields":["templates_dict","op_args","op_kwargs"]}],"params":{"count":{"value":2,"schema":{"type":"integer"}}},"timetable":{"type":"NullTimetable","type_name":"NullTimetable","summary":"None","description":"Never, external triggers only","partitioned_at_runtime":false},"callbacks":[],"tags":["kept"],"owners":["airflow"]}','from datetime import datetime, timedelta

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.providers.standard.sensors.date_time import DateTimeSensorAsync
from airflow.sdk import DAG, Asset, Param, task

totals = Asset("totals")

with DAG("finished", params={"count": Param(2, type="integer")}, tags=["kept"]):

    @task
    def numbers(params):
        return list(range(params["count"]))

    @task(retries=1, retry_delay=timedelta(0))
    def double(number, ti):
        assert ti.try_number == 2
        return number * 2

    @task(outlets=[totals])
    def total(doubles):
        return sum(doubles)

    total(double.expand(number=numbers()))

with DAG("waiting", schedule=[totals], is_paused_upon_creation=False):
    DateTimeSensorAsync(task_id="deferred", target_time="2999-01-01")
    ApprovalOperator(task_id="asks", subject="Publish?")

DAG("daily", schedule="0 6 * * *", start_date=datetime(2026, 1, 1))
');
INSERT INTO "version" VALUES('01a2d690117f70018a4c44fa41a2ac0a','waiting',1,'68ee048dcea90eb912a07764c4e303b1de7db1824d15ce8c554390d47ba84b49','2027-01-02 13:21:35.615560','{"project":"kept","file":"kept.py","bundle":null}','{"dag_id":"waiting","tasks":[{"task_id":"deferred","retry_delay":"PT300S","retry_exponential_backoff":0.0,"pool":"default_pool","weight_rule":"downstream","queue":"default","callbacks":[],"operator_class":"DateTimeSensorAsync","operator_module":"airflow.providers.standard.sensors.date_time","operator_name":"DateTimeSensorAsync","owner":"airflow","ui_color":"#e6f1f2","ui_fgcolor":"#000","template_fields":["target_time"]},{"task_id":"asks","can_skip_downstream":true,"retry_delay":"PT300S","retry_exponential_backoff":0.0,"pool":"default_pool","weight_rule":"downstream","queue":"default","callbacks":[],"operator_class":"ApprovalOperator","operator_module":"airflow.providers.standard.operators.hitl","operator_name":"ApprovalOperator","owner":"airflow","ui_color":"#fff","ui_fgcolor":"#000","template_fields":["subject","body"]}],"timetable":{"type":"AssetTriggeredTimetable","condition":{"type":"AssetAll","operands":[{"type":"Asset","name":"totals","uri":"totals"}]},"time":{"type":"NullTimetable","type_name":"NullTimetable","summary":"None","description":"Never, external triggers only","partitioned_at_runtime":false},"batch_events":false,"type_name":"AssetTriggeredTimetable","summary":"Asset","description":"Triggered by assets"},"is_paused_upon_creation":false,"callbacks":[],"owners":["airflow"]}','from datetime import datetime, timedelta

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.providers.standard.sensors.date_time import DateTimeSensorAsync
from airflow.sdk import DAG, Asset, Param, task

totals = Asset("totals")

with DAG("finished", params={"count": Param(2, type="integer")}, tags=["kept"]):

    @task
    def numbers(params):
        return list(range(params["count"]))

    @task(retries=1, retry_delay=timedelta(0))
    def double(number, ti):
        assert ti.try_number == 2
        return number * 2

    @task(outlets=[totals])
    def total(doubles):
        return sum(doubles)

    total(double.expand(number=numbers()))

with DAG("waiting", schedule=[totals], is_paused_upon_creation=False):
    DateTimeSensorAsync(task_id="deferred", target_time="2999-01-01")
    ApprovalOperator(task_id="asks", subject="Publish?")

DAG("daily", schedule="0 6 * * *", start_date=datetime(2026, 1, 1))
');
CREATE TABLE xcom (
	try_id CHAR(32) NOT NULL, 
	"key" TEXT NOT NULL, 
	value BLOB NOT NULL, 
	is_dag_result BOOLEAN NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT xcom_pk PRIMARY KEY (try_id, "key"), 
	CONSTRAINT xcom_try_id_fk FOREIGN KEY(try_id) REFERENCES task_instance (id) ON DELETE CASCADE
);
INSERT INTO "xcom" VALUES('01a2d69015ab7001b4ac8d38338553f8','return_value',X'93000102',0,'2027-01-02 13:21:37.372672');
INSERT INTO "xcom" VALUES('01a2d69019c470009bc1fe4bf7ff99f3','return_value',X'00',0,'2027-01-02 13:21:37.792958');
INSERT INTO "xcom" VALUES('01a2d69019bc7000a56b7c40e1a55c3a','return_value',X'02',0,'2027-01-02 13:21:37.804131');
INSERT INTO "xcom" VALUES('01a2d6901a23700090deeb1199dec908','return_value',X'04',0,'2027-01-02 13:21:37.861783');
INSERT INTO "xcom" VALUES('01a2d69015ab700496fc9538c75fab27','return_value',X'06',0,'2027-01-02 13:21:37.938440');
CREATE INDEX audit_entry_at_ix ON audit_entry (at);
CREATE INDEX audit_entry_dag_id_run_id_ix ON audit_entry (dag_id, run_id);
CREATE INDEX asset_uri_ix ON asset (uri);
CREATE UNIQUE INDEX deployment_project_ix ON deployment (project) WHERE is_current;
CREATE INDEX dag_tag_name_ix ON dag_tag (name);
CREATE INDEX token_username_ix ON token (username);
CREATE INDEX asset_use_dag_id_ix ON asset_use (dag_id);
CREATE INDEX asset_event_source_dag_id_source_run_id_ix ON asset_event (source_dag_id, source_run_id);
CREATE INDEX asset_event_asset_id_id_ix ON asset_event (asset_id, id);
CREATE INDEX backfill_dag_id_ix ON backfill (dag_id);
CREATE INDEX run_dag_id_id_ix ON run (dag_id, id);
CREATE INDEX run_run_after_ix ON run (run_after);
CREATE INDEX run_dag_id_run_after_ix ON run (dag_id, run_after);
CREATE INDEX run_dag_id_partition_date_ix ON run (dag_id, partition_date);
CREATE INDEX run_state_run_after_ix ON run (state, run_after);
CREATE INDEX run_state_dag_id_run_after_ix ON run (state, dag_id, run_after);
CREATE INDEX run_version_id_ix ON run (version_id);
CREATE INDEX asset_alias_event_event_id_ix ON asset_alias_event (event_id);
CREATE INDEX queued_event_event_id_ix ON queued_event (event_id);
CREATE INDEX region_dag_id_run_id_ix ON region (dag_id, run_id);
CREATE UNIQUE INDEX task_instance_current_uq ON task_instance (dag_id, run_id, task_id, iteration, map_index) WHERE is_current = 1;
CREATE INDEX task_instance_dag_id_run_id_ix ON task_instance (dag_id, run_id);
CREATE INDEX task_instance_state_id_ix ON task_instance (state, id) WHERE task_instance.state <> 'success';
CREATE INDEX callback_dag_id_run_id_ix ON callback (dag_id, run_id);
CREATE INDEX callback_state_ix ON callback (state);
CREATE INDEX deadline_dag_id_run_id_ix ON deadline (dag_id, run_id);
CREATE INDEX deadline_missed_ix ON deadline (missed);
CREATE INDEX consumed_event_event_id_dag_id_ix ON consumed_event (event_id, dag_id);
CREATE INDEX partition_run_dag_id_run_id_ix ON partition_run (dag_id, run_id);
COMMIT;
