BEGIN TRANSACTION;
CREATE TABLE broker_approvals (
	id TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	connection TEXT NOT NULL, 
	client TEXT NOT NULL, 
	tool TEXT, 
	route TEXT NOT NULL, 
	request TEXT NOT NULL, 
	body BLOB, 
	terms TEXT, 
	fingerprint TEXT NOT NULL, 
	binding TEXT NOT NULL, 
	state TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	decided_at DOUBLE, 
	decided_by TEXT, 
	CONSTRAINT broker_approvals_pkey PRIMARY KEY (id)
);
INSERT INTO "broker_approvals" VALUES('apr_0664162babad5b80a538428c8cc6fc49','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','send_message','POST /v1/orgs/{org}/messages','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/messages","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B22746F223A5B227465616D222C2264616E61406578616D706C652E6F7267225D2C227375626A656374223A22546865206578706F7274206973206669786564222C22626F6479223A2248656C6C6F20616C6C2C5C6E5C6E4578706F727473206E6F7720696E636C75646520746865206C61737420726F772E20546865206E6F746573206172652061747461636865642E222C226174746163686D656E7473223A5B226E6F7465732E747874225D7D','{"audience":["dana@example.org","member@example.com","viewer@example.com"],"subject":"The export is fixed","body":"Hello all,\n\nExports now include the last row. The notes are attached.","attachments":[{"name":"notes.txt","version":1,"size":34,"sha256":"97dec5b004f2146c84f17d9e05818cd64c135fe09546f467b98e396b0df06754"}],"sender":"Owner <tracker@example.com>","reply_to":"owner@example.com","route":"smtp://127.0.0.1:35229","destination":{"name":"mail","kind":"mail","url":"smtp://127.0.0.1:35229","account":"tracker@example.com","revision":"05cb9fdf40e8b2f5"}}','4e72c50725da15e7bc06c4d5f50a2667dc02fe9fd9039fdd2dc6d0a1cc051f71','bdd835f0d143910bfdd171a3d2d5936c041fc9d842eb7253b3ddcd0470a5b071','consumed',1.7988962449933714867e+09,1.79889714499337148665e+09,1.79889624500665926934e+09,'person');
INSERT INTO "broker_approvals" VALUES('apr_0664162badb148202a0d9ddcfe2520f5','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/3","params":{"org":"acme","number":"3"},"query":"","headers":{},"content_type":""}',X'',NULL,'a6bd5de43a907ef13a764b6b314838d633fd0f0bad9d90a245d03f793ce0da00','be34e79e3923e1b4468459d5be39252757064279f2a01cc92d61729424a7019e','consumed',1.79889624512544822696e+09,1.79889714512544822691e+09,1.79889624513176250462e+09,'person');
INSERT INTO "broker_approvals" VALUES('apr_0664162bae8972df3373eaade5e26f1f','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','deploy_release','POST /v1/orgs/{org}/deployments','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/deployments","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B2264657374696E6174696F6E223A22686F7374696E67222C22656E7669726F6E6D656E74223A2273746167696E67222C226172746966616374223A2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265227D','{"environment":"staging","artifact":"207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e","request":"PUT http://127.0.0.1:37369/accounts/acme/environments/staging/deployments/EFFECT_ID","destination":{"name":"acme/hosting","kind":"deploy","url":"http://127.0.0.1:37369","account":"acme","revision":"509e710e4bb4cb49"},"upload":{"sha256":"207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e","size":9}}','468e40b6a2711cab658d9cf7cd6a1cc30faa6d7dc783d25d97f632a91a570701','dcd4a8babfdafeebcd268c1645b44f5a43d795e93d4fcb57344280bf6f8121b1','consumed',1.79889624518078589435e+09,1.79889714518078589443e+09,1.79889624518980550766e+09,'person');
INSERT INTO "broker_approvals" VALUES('apr_0664162bb2f8dd6db1034543762c2589','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','call_api','POST /v1/orgs/{org}/secrets/{name}/reveal','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/secrets/guest-wifi/reveal","params":{"org":"acme","name":"guest-wifi"},"query":"","headers":{},"content_type":""}',NULL,'{"organization":"acme","name":"guest-wifi"}','e496db95c385ab1983775d9bb74631872bf66769a02e723da7866deac9b6492f','71a9ae5dd34c2882a2d6e724ab39ae33f6a5bd7287ffcd12e51bc334c8ec3c98','pending',1.79889624547145342823e+09,1.79889714547145342831e+09,NULL,NULL);
INSERT INTO "broker_approvals" VALUES('apr_0664162bb317d78b3678542299a136ad','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/1","params":{"org":"acme","number":"1"},"query":"","headers":{},"content_type":""}',X'',NULL,'67713c9df05418e116687de9e8e0d37acf91677d4ed78228d836235e3c35509b','f10ed342473cd69b864387bf1ba827b22835113add75cd45d1303d10bcd86e2a','pending',1.79889624547938299179e+09,1.79889714547938299178e+09,NULL,NULL);
INSERT INTO "broker_approvals" VALUES('apr_0664162bb34682ae76721791b8390c74','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/2","params":{"org":"acme","number":"2"},"query":"","headers":{},"content_type":""}',X'',NULL,'b9c97d66837120cd888bb971481e9008baf0d43cbe1a8e5b055c4f244d483b63','4d51cb5fc8aed8a3f6f61a3375b6ef31d0e7205a5821818a38c974c4df21a216','approved',1.79889624549133038521e+09,1.79889714549133038516e+09,1.79889624551406979557e+09,'person');
INSERT INTO "broker_approvals" VALUES('apr_0664162bb374e900396febec70006103','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/4","params":{"org":"acme","number":"4"},"query":"","headers":{},"content_type":""}',X'',NULL,'16322a6baeab95de985bcd00a5d877daf93620cff86e099c1f2365d9dc5ab9a9','d78986c349d7f2a9210f99a538ee0f91235d5fdfa49ceb438bc7a8b89b57800e','denied',1.7988962455032095909e+09,1.79889714550320959089e+09,1.79889624551767611506e+09,'person');
CREATE TABLE broker_destinations (
	tenant TEXT NOT NULL, 
	name TEXT NOT NULL, 
	spec TEXT NOT NULL, 
	CONSTRAINT broker_destinations_pkey PRIMARY KEY (tenant, name)
);
INSERT INTO "broker_destinations" VALUES('','mail','{"name":"mail","kind":"mail","url":"smtp://127.0.0.1:35229","touches":["*"],"account":"tracker@example.com","secret":null,"tenant":"","owners":[],"needs_permit":false,"options":{},"revision":"05cb9fdf40e8b2f5","by_operator":true}');
INSERT INTO "broker_destinations" VALUES('','acme/code','{"name":"acme/code","kind":"git","url":"http://127.0.0.1:37369/git/code.git","touches":["fix/*"],"account":"acme","secret":"destination.21603f127bcdb86476eb1e6b","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"f087c1a2d1cab4c2","by_operator":true}');
INSERT INTO "broker_destinations" VALUES('','acme/index','{"name":"acme/index","kind":"publish","url":"http://127.0.0.1:37369/index","touches":["acme-*"],"account":"acme","secret":"destination.3b05e1c7dae7fa41188ad7cf","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"0e59a3fb914d5429","by_operator":true}');
INSERT INTO "broker_destinations" VALUES('','acme/hosting','{"name":"acme/hosting","kind":"deploy","url":"http://127.0.0.1:37369","touches":["staging","production"],"account":"acme","secret":"destination.240ef43d04a7031e727d05dd","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"509e710e4bb4cb49","by_operator":true}');
CREATE TABLE broker_events (
	id TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	tenant TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	connection TEXT NOT NULL, 
	client TEXT NOT NULL, 
	way TEXT NOT NULL, 
	tool TEXT, 
	route TEXT, 
	status TEXT NOT NULL, 
	code TEXT NOT NULL, 
	http_status BIGINT, 
	stage TEXT NOT NULL, 
	effects TEXT NOT NULL, 
	duration_ms DOUBLE NOT NULL, 
	operation_id TEXT, 
	approval_id TEXT, 
	CONSTRAINT broker_events_pkey PRIMARY KEY (id)
);
INSERT INTO "broker_events" VALUES('ev_0664162ba3d55ba8be136c2b081bb801',1.79889624447932338713e+09,'','','','','operator',NULL,'DESTINATION mail','accepted','destination_set',200,'effect','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162ba3f49387d2169487d98729d4',1.79889624448731541639e+09,'','','','','operator',NULL,'DESTINATION acme/code','accepted','destination_set',200,'effect','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162ba3fdbff3281547e9676eb70f',1.7988962444896631241e+09,'','','','','operator',NULL,'DESTINATION acme/index','accepted','destination_set',200,'effect','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162ba4069a11dcaa41530094b01a',1798896244.49193,'','','','','operator',NULL,'DESTINATION acme/hosting','accepted','destination_set',200,'effect','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162ba4303e453326530fd21e3650',1798896244.50259,'','','','','operator',NULL,'DESTINATION acme/code','accepted','permit_granted',200,'effect','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162ba4370bc81266d948b88737ac',1.79889624450433135028e+09,'','','','','operator',NULL,'DESTINATION acme/hosting','accepted','permit_granted',200,'effect','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162ba43f28a160a2dae1295bc304',1.79889624450640821457e+09,'','','','','operator',NULL,'DESTINATION acme/index','accepted','permit_granted',200,'effect','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162ba9e6896bf0983ced4ea7a71f',1.7988962448769376278e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','create_issue','POST /v1/orgs/{org}/issues','verified','ok',201,'verify','completed',181.069,'op_0664162ba7252ce7d2d3adcc110ed0b1',NULL);
INSERT INTO "broker_events" VALUES('ev_0664162ba9e5e05a2ef6dd9d740d80f8',1.79889624487676811218e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','verify','create_issue','GET /v1/orgs/{org}/issues','accepted','ok',200,'handler','none',57.608,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bab0cef0ce1b9222b0dcfc21a',1.79889624495230364799e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','call_api','call_api','POST /v1/orgs/{org}/issues','verified','ok',201,'verify','completed',69.969,'op_0664162ba9fc7b0589ff32624cbf97d7',NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bab7891864c55d3e062e701d4',1.79889624497985720638e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','rest',NULL,'POST /v1/orgs/{org}/issues','verified','ok',201,'verify','completed',18.006,'op_0664162bab331887c7a5c46f51540099',NULL);
INSERT INTO "broker_events" VALUES('ev_0664162babcaa08b31d587084927f205',1.79889624500086474419e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','send_message','POST /v1/orgs/{org}/messages','approval_required','approval_required',428,'approval','not_started',18.637,NULL,'apr_0664162babad5b80a538428c8cc6fc49');
INSERT INTO "broker_events" VALUES('ev_0664162babe0f91c2f7b038960c328d5',1.79889624500658583646e+09,'','1','','','person','send_message','POST /v1/orgs/{org}/messages','accepted','approval_approved',200,'approval','none',0.0,NULL,'apr_0664162babad5b80a538428c8cc6fc49');
INSERT INTO "broker_events" VALUES('ev_0664162bad81d33c0bbb3daa17eedb3b',1.79889624511329889299e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','send_message','POST /v1/orgs/{org}/messages','verified','ok',201,'handler','completed',103.752,'op_0664162babed395a21cad87bd2067c0d','apr_0664162babad5b80a538428c8cc6fc49');
INSERT INTO "broker_events" VALUES('ev_0664162badbe720eface31cfb10a44bf',1.79889624512881827348e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','approval_required','approval_required',428,'approval','not_started',10.777,NULL,'apr_0664162badb148202a0d9ddcfe2520f5');
INSERT INTO "broker_events" VALUES('ev_0664162badc9b790605922ba045943df',1.79889624513170385362e+09,'','1','','','person','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','accepted','approval_approved',200,'approval','none',0.0,NULL,'apr_0664162badb148202a0d9ddcfe2520f5');
INSERT INTO "broker_events" VALUES('ev_0664162bae1d26429d3273569eb59c15',1.79889624515306258199e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','accepted','ok',204,'handler','completed',15.529,'op_0664162bade12b6639cca8eb2ffb8728','apr_0664162badb148202a0d9ddcfe2520f5');
INSERT INTO "broker_events" VALUES('ev_0664162bae4b8296cc01a368c68e500a',1.79889624516493058206e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','create_upload','POST /v1/broker/uploads','accepted','ok',201,'handler','completed',7.202,'op_0664162bae300c41e44c9f5094639a26',NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bae99357c94143e629f7ec589',1.79889624518482089043e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','deploy_release','POST /v1/orgs/{org}/deployments','approval_required','approval_required',428,'approval','not_started',6.922,NULL,'apr_0664162bae8972df3373eaade5e26f1f');
INSERT INTO "broker_events" VALUES('ev_0664162baeac769b38607b26704b6b41',1.79889624518975067141e+09,'','1','','','person','deploy_release','POST /v1/orgs/{org}/deployments','accepted','approval_approved',200,'approval','none',0.0,NULL,'apr_0664162bae8972df3373eaade5e26f1f');
INSERT INTO "broker_events" VALUES('ev_0664162bab0c5a8375c7f337dd03e592',1.79889624495215487472e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','verify','call_api','GET /v1/orgs/{org}/issues','accepted','ok',200,'handler','none',21.551,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bab781e02a9b937dbe167109b',1.79889624497974252694e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','verify',NULL,'GET /v1/orgs/{org}/issues','accepted','ok',200,'handler','none',2.432,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162babacea4027844e758d21485d',1.79889624499325823788e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','terms','send_message','POST /v1/orgs/{org}/messages/preview','accepted','ok',200,'handler','none',10.597,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bac0ab971f067850d3851644d',1.79889624501727366442e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','terms','send_message','POST /v1/orgs/{org}/messages/preview','accepted','ok',200,'handler','none',6.992,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162badb0f8344bc673525f6b2475',1.7988962451253681183e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','check','delete_issue','GET /v1/orgs/{org}/issues/{number}','accepted','ok',200,'handler','none',7.033,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bade7635b07d91e32de4d2396',1.79889624513929891587e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','check','delete_issue','GET /v1/orgs/{org}/issues/{number}','accepted','ok',200,'handler','none',1.479,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bae88ef924d0c0f8aea9fd37b',1.79889624518065500266e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','terms','deploy_release','POST /v1/orgs/{org}/deployments/preview','accepted','ok',200,'handler','none',2.475,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162baec00fa93d15aa1e7c79b758',1.79889624519476699826e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','terms','deploy_release','POST /v1/orgs/{org}/deployments/preview','accepted','ok',200,'handler','none',1.194,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bb2b0fe8c397abcd4a77cd3fb',1.79889624545305442816e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','deploy_release','POST /v1/orgs/{org}/deployments','verified','ok',201,'handler','completed',259.709,'op_0664162baebaffd794cb31b8a8be6a55','apr_0664162bae8972df3373eaade5e26f1f');
INSERT INTO "broker_events" VALUES('ev_0664162bb2df421b2a4c25443d5dd38b',1.79889624546489834784e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','create_upload','POST /v1/broker/uploads','accepted','ok',201,'handler','completed',7.255,'op_0664162bb2c385ad57f94b10c1620b46',NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bb2fe7fc8411f10c14589440c',1.79889624547289490698e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','call_api','call_api','POST /v1/orgs/{org}/secrets/{name}/reveal','approval_required','approval_required',428,'approval','not_started',3.273,NULL,'apr_0664162bb2f8dd6db1034543762c2589');
INSERT INTO "broker_events" VALUES('ev_0664162bb32d2196705bc52c338c935a',1.79889624548483300203e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','approval_required','approval_required',428,'approval','not_started',7.299,NULL,'apr_0664162bb317d78b3678542299a136ad');
INSERT INTO "broker_events" VALUES('ev_0664162bb35c003cd10075e3583ee355',1.79889624549683260919e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','approval_required','approval_required',428,'approval','not_started',7.261,NULL,'apr_0664162bb34682ae76721791b8390c74');
INSERT INTO "broker_events" VALUES('ev_0664162bb38ae8a8402c6ff3db4154e9',1.79889624550884079934e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','approval_required','approval_required',428,'approval','not_started',7.345,NULL,'apr_0664162bb374e900396febec70006103');
INSERT INTO "broker_events" VALUES('ev_0664162bb39f16b294221f7b7c3646f6',1.79889624551400589946e+09,'','1','','','person','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','accepted','approval_approved',200,'approval','none',0.0,NULL,'apr_0664162bb34682ae76721791b8390c74');
INSERT INTO "broker_events" VALUES('ev_0664162bb3ad337fed822a8d2ab167a9',1.79889624551761960979e+09,'','1','','','person','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','accepted','approval_denied',200,'approval','none',0.0,NULL,'apr_0664162bb374e900396febec70006103');
INSERT INTO "broker_events" VALUES('ev_0664162bb2f8917f37248eb34450d157',1.79889624547137784958e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','terms','call_api','GET /v1/orgs/{org}/secrets/{name}','accepted','ok',200,'handler','none',1.548,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bb317b1b38c6199862b2990d1',1.79889624547934532166e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','check','delete_issue','GET /v1/orgs/{org}/issues/{number}','accepted','ok',200,'handler','none',1.569,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bb3465bf3be879b6b3448dbb5',1.79889624549129176133e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','check','delete_issue','GET /v1/orgs/{org}/issues/{number}','accepted','ok',200,'handler','none',1.476,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bb374c42289edd6cf6b24eb30',1.79889624550317239757e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','check','delete_issue','GET /v1/orgs/{org}/issues/{number}','accepted','ok',200,'handler','none',1.452,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bb4179d77e030d8962d44185f',1.79889624554486107829e+09,'','1','tok_0664162bb3f3873568437527a9bf8b76','Editor','oauth',NULL,NULL,'accepted','connected',200,'authenticate','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bb8dc28d957cade2dc107adfd',1.79889624585732078553e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','execute','create_issue','POST /v1/orgs/{org}/issues','verified','ok',201,'verify','completed',39.095,'op_0664162bb8450610e8dc20f08fc954b6',NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bb8356c5ba545e32b8d14e6dd',1.79889624581463646894e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','execute','POST /v1/broker/selection/propose','accepted','ok',200,'handler','none',15.533,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664162bb8db943fc0fcc7f27e6533d1',1.79889624585717272761e+09,'','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','verify','create_issue','GET /v1/orgs/{org}/issues','accepted','ok',200,'handler','none',11.489,NULL,NULL);
CREATE TABLE broker_leases (
	id TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	operation_id TEXT, 
	permit_id TEXT, 
	destination TEXT NOT NULL, 
	spec TEXT NOT NULL, 
	resource TEXT NOT NULL, 
	sought TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	check_at DOUBLE NOT NULL, 
	fence BIGINT NOT NULL, 
	held BOOLEAN NOT NULL, 
	state TEXT NOT NULL, 
	CONSTRAINT broker_leases_pkey PRIMARY KEY (id)
);
INSERT INTO "broker_leases" VALUES('effect_0664162bac221200ff91b197e9a95386','','1','op_0664162babed395a21cad87bd2067c0d',NULL,'mail','{"name":"mail","kind":"mail","url":"smtp://127.0.0.1:35229","touches":["*"],"account":"tracker@example.com","secret":null,"tenant":"","owners":[],"needs_permit":false,"options":{},"revision":"05cb9fdf40e8b2f5","by_operator":true}','effect_0664162bac221200ff91b197e9a95386','{}',1.79889624502325034139e+09,1.79889636502325034146e+09,1.79889625502325034142e+09,1798896245023,0,'verified');
INSERT INTO "broker_leases" VALUES('effect_0664162baed0a8a0a114ce79e50c0aa0','','1','op_0664162baebaffd794cb31b8a8be6a55','permit_0664162ba433f4af236a85cfe761886c','acme/hosting','{"name":"acme/hosting","kind":"deploy","url":"http://127.0.0.1:37369","touches":["staging","production"],"account":"acme","secret":"destination.240ef43d04a7031e727d05dd","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"509e710e4bb4cb49","by_operator":true}','staging','{"environment": "staging", "artifact": "207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e", "account": "acme", "effect_id": "EFFECT_ID"}',1.79889624519901609425e+09,1.79889636519901609419e+09,1.79889625519901609419e+09,1798896245199,0,'verified');
CREATE TABLE broker_oauth_clients (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	redirect_uris TEXT NOT NULL, 
	secret_hash TEXT, 
	created_at DOUBLE NOT NULL, 
	used_at DOUBLE, 
	CONSTRAINT broker_oauth_clients_pkey PRIMARY KEY (id)
);
INSERT INTO "broker_oauth_clients" VALUES('client_0664162bb3bdd99e1b63fba1eef14b27','Editor','http://127.0.0.1:7777/callback',NULL,1.79889624552188134194e+09,1.79889624552718591686e+09);
CREATE TABLE broker_oauth_consents (
	code_hash TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	client_id TEXT NOT NULL, 
	client_name TEXT NOT NULL, 
	redirect_uri TEXT NOT NULL, 
	challenge TEXT NOT NULL, 
	abilities TEXT NOT NULL, 
	declined TEXT NOT NULL, 
	audience TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	connection TEXT, 
	family_hash TEXT, 
	CONSTRAINT broker_oauth_consents_pkey PRIMARY KEY (code_hash)
);
INSERT INTO "broker_oauth_consents" VALUES('121c5332ba79b1720d6533ee94b7cfc882041590d3f9d45512356e0dcd183e2e','','1','client_0664162bb3bdd99e1b63fba1eef14b27','Editor','http://127.0.0.1:7777/callback','7w_YNF9DSfIdPf_pRjSq646_kPr-2-o9NAl16JGghdM','issues read','deploy files outbound publish push reveal write','http://localhost/v1/mcp',1.79889624552718591686e+09,'tok_0664162bb3f3873568437527a9bf8b76','8563a30df7c2c080bcab04a6c3b433f3386798a894cfa1df5494507b5d130abb');
CREATE TABLE broker_oauth_refreshes (
	hash TEXT NOT NULL, 
	connection TEXT NOT NULL, 
	spent_at DOUBLE, 
	CONSTRAINT broker_oauth_refreshes_pkey PRIMARY KEY (hash)
);
INSERT INTO "broker_oauth_refreshes" VALUES('a5320b748e50568ba474684661ef22890b144e6294c85241dd250cf1703e9ff5','tok_0664162bb3f3873568437527a9bf8b76',NULL);
CREATE TABLE broker_operations (
	id TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	connection TEXT NOT NULL, 
	client TEXT NOT NULL, 
	way TEXT NOT NULL, 
	tool TEXT, 
	route TEXT NOT NULL, 
	request TEXT NOT NULL, 
	body BLOB, 
	fingerprint TEXT NOT NULL, 
	"key" TEXT, 
	approval_id TEXT, 
	run_key TEXT NOT NULL, 
	worker TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	updated_at DOUBLE NOT NULL, 
	deadline_at DOUBLE NOT NULL, 
	state TEXT NOT NULL, 
	ended BOOLEAN NOT NULL, 
	effects TEXT NOT NULL, 
	code TEXT NOT NULL, 
	http_status BIGINT NOT NULL, 
	detail TEXT NOT NULL, 
	awaits TEXT, 
	response_headers TEXT, 
	response_body BLOB, 
	proved_at DOUBLE, 
	proved_by TEXT, 
	CONSTRAINT broker_operations_pkey PRIMARY KEY (id)
);
INSERT INTO "broker_operations" VALUES('op_0664162ba7252ce7d2d3adcc110ed0b1','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','create_issue','POST /v1/orgs/{org}/issues','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B227469746C65223A22436166C3A920E2989520776F6E2774206F70656E227D','f41005e974f6aa0fede79b45960f63059ebbf93af02dc577171e0993ff9b0a44','ad0f99676b453bdcb6cedaf869bd5416c1b72f0839c1f222dcb0c67ea622b093',NULL,'ad0f99676b453bdcb6cedaf869bd5416c1b72f08','e1eaa05a950db04e',1.79889624469636392588e+09,1.79889624487705540654e+09,1.79889627469636392592e+09,'verified',1,'completed','ok',201,'',NULL,'[201,[["content-type","application/json"],["etag","\"1\""]]]',X'7B226E756D626572223A322C227469746C65223A22436166C3A920E2989520776F6E2774206F70656E222C22626F6479223A22222C227374617465223A226F70656E222C226C6162656C73223A5B5D2C22617574686F72223A226F776E6572406578616D706C652E636F6D222C2261737369676E6565223A6E756C6C2C22637265617465645F6174223A22323032372D30312D30325431333A32343A30342E3737393137385A222C22757064617465645F6174223A22323032372D30312D30325431333A32343A30342E3737393138345A227D',1.79889624487705540654e+09,'read-back');
INSERT INTO "broker_operations" VALUES('op_0664162ba9fc7b0589ff32624cbf97d7','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','call_api','call_api','POST /v1/orgs/{org}/issues','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B227469746C65223A225468697264227D','3ddc79ece0f090b4538d11cae6fd7d30fb5a95f5404a59894f0403a9f6b661e7','fe7525537543eeff2043f4800595d6db8148ec870786f116939eb9d849449aa0',NULL,'fe7525537543eeff2043f4800595d6db8148ec87','e1eaa05a950db04e',1.7988962448825554848e+09,1.79889624495248508454e+09,1.79889627488255548475e+09,'verified',1,'completed','ok',201,'',NULL,'[201,[["content-type","application/json"],["etag","\"1\""]]]',X'7B226E756D626572223A332C227469746C65223A225468697264222C22626F6479223A22222C227374617465223A226F70656E222C226C6162656C73223A5B5D2C22617574686F72223A226F776E6572406578616D706C652E636F6D222C2261737369676E6565223A6E756C6C2C22637265617465645F6174223A22323032372D30312D30325431333A32343A30342E3839363332305A222C22757064617465645F6174223A22323032372D30312D30325431333A32343A30342E3839363332385A227D',1.79889624495248508454e+09,'read-back');
INSERT INTO "broker_operations" VALUES('op_0664162bab331887c7a5c46f51540099','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','rest',NULL,'POST /v1/orgs/{org}/issues','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B227469746C65223A22466F75727468227D','376689d660eab73cd24f8c1c48eec8e1e4d61dcea13f04e440c447b0ab9b79a2','a92680ffcf8eca260035b234a95cfd99173fd85374aff9d1e5d4e70a424f4c42',NULL,'a92680ffcf8eca260035b234a95cfd99173fd853','e1eaa05a950db04e',1.79889624496207261089e+09,1.79889624497993731496e+09,1.79889627496207261088e+09,'verified',1,'completed','ok',201,'',NULL,'[201,[["content-type","application/json"],["etag","\"1\""]]]',X'7B226E756D626572223A342C227469746C65223A22466F75727468222C22626F6479223A22222C227374617465223A226F70656E222C226C6162656C73223A5B5D2C22617574686F72223A226F776E6572406578616D706C652E636F6D222C2261737369676E6565223A6E756C6C2C22637265617465645F6174223A22323032372D30312D30325431333A32343A30342E3936353637345A222C22757064617465645F6174223A22323032372D30312D30325431333A32343A30342E3936353638305A227D',1.79889624497993731496e+09,'read-back');
INSERT INTO "broker_operations" VALUES('op_0664162babed395a21cad87bd2067c0d','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','send_message','POST /v1/orgs/{org}/messages','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/messages","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B22746F223A5B227465616D222C2264616E61406578616D706C652E6F7267225D2C227375626A656374223A22546865206578706F7274206973206669786564222C22626F6479223A2248656C6C6F20616C6C2C5C6E5C6E4578706F727473206E6F7720696E636C75646520746865206C61737420726F772E20546865206E6F746573206172652061747461636865642E222C226174746163686D656E7473223A5B226E6F7465732E747874225D7D','4e72c50725da15e7bc06c4d5f50a2667dc02fe9fd9039fdd2dc6d0a1cc051f71',NULL,'apr_0664162babad5b80a538428c8cc6fc49','d21d18738c6f2fe854f1ff1cfd39bb22009178d8','e1eaa05a950db04e',1.79889624500972151758e+09,1.79889624511340641974e+09,1.79889627500972151753e+09,'verified',1,'completed','ok',201,'',NULL,'[201,[["content-type","application/json"]]]',X'7B226964223A312C226D6573736167655F6964223A223C6566666563745F3036363431363262616332323132303066663931623139376539613935333836406578616D706C652E636F6D3E222C2261756469656E6365223A5B2264616E61406578616D706C652E6F7267222C226D656D626572406578616D706C652E636F6D222C22766965776572406578616D706C652E636F6D225D2C227375626A656374223A22546865206578706F7274206973206669786564222C22626F6479223A2248656C6C6F20616C6C2C5C6E5C6E4578706F727473206E6F7720696E636C75646520746865206C61737420726F772E20546865206E6F746573206172652061747461636865642E222C226174746163686D656E7473223A5B7B226E616D65223A226E6F7465732E747874222C2276657273696F6E223A312C2273697A65223A33342C22736861323536223A2239376465633562303034663231343663383466313764396530353831386364363463313335666530393534366634363762393865333936623064663036373534227D5D2C2273656E646572223A224F776E6572203C747261636B6572406578616D706C652E636F6D3E222C2273656E745F6174223A22323032372D30312D30325431333A32343A30352E3130393931365A227D',1.79889624511340641974e+09,'read-back');
INSERT INTO "broker_operations" VALUES('op_0664162bade12b6639cca8eb2ffb8728','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/3","params":{"org":"acme","number":"3"},"query":"","headers":{},"content_type":""}',X'','a6bd5de43a907ef13a764b6b314838d633fd0f0bad9d90a245d03f793ce0da00',NULL,'apr_0664162badb148202a0d9ddcfe2520f5','4527e303e7f0600921842d2868879676f8fdf3cb','e1eaa05a950db04e',1.7988962451377074718e+09,1.79889624515317296982e+09,1.79889627513770747183e+09,'accepted',1,'completed','ok',204,'',NULL,'[204,[["content-type","application/json"]]]',X'',NULL,NULL);
INSERT INTO "broker_operations" VALUES('op_0664162bae300c41e44c9f5094639a26','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','create_upload','POST /v1/broker/uploads','{"host":"localhost","method":"POST","path":"/v1/broker/uploads","params":{},"query":"","headers":{},"content_type":""}',NULL,'79c6bf5cd29adc04b367fd7f8ea091d98833e02d550a80c2ba32efedbb63f7ab',NULL,NULL,'op_0664162bae300c41e44c9f5094639a26','e1eaa05a950db04e',1.79889624515790033341e+09,1.79889624516500401495e+09,1.79889627515790033341e+09,'accepted',1,'completed','ok',201,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "broker_operations" VALUES('op_0664162baebaffd794cb31b8a8be6a55','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','deploy_release','POST /v1/orgs/{org}/deployments','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/deployments","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B2264657374696E6174696F6E223A22686F7374696E67222C22656E7669726F6E6D656E74223A2273746167696E67222C226172746966616374223A2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265227D','468e40b6a2711cab658d9cf7cd6a1cc30faa6d7dc783d25d97f632a91a570701',NULL,'apr_0664162bae8972df3373eaade5e26f1f','2bcbaf708f2ee2100d92c7ae17d4d9535336210c','e1eaa05a950db04e',1.79889624519347143174e+09,1.79889624545316219325e+09,1.79889627519347143169e+09,'verified',1,'completed','ok',201,'',NULL,'[201,[["content-type","application/json"]]]',X'7B226964223A226566666563745F3036363431363262616564306138613061313134636537396535306330616130222C22737461747573223A227665726966696564222C22656E7669726F6E6D656E74223A2273746167696E67222C226172746966616374223A2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265222C2272657175657374223A2250555420687474703A2F2F3132372E302E302E313A33373336392F6163636F756E74732F61636D652F656E7669726F6E6D656E74732F73746167696E672F6465706C6F796D656E74732F4546464543545F4944222C2264657374696E6174696F6E223A7B226E616D65223A2261636D652F686F7374696E67222C226B696E64223A226465706C6F79222C2275726C223A22687474703A2F2F3132372E302E302E313A3337333639222C226163636F756E74223A2261636D65222C227265766973696F6E223A2235303965373130653462623463623439227D2C2275706C6F6164223A7B22736861323536223A2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265222C2273697A65223A397D2C22687474705F737461747573223A3230307D',1.79889624545316219325e+09,'read-back');
INSERT INTO "broker_operations" VALUES('op_0664162bb2c385ad57f94b10c1620b46','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','tool','create_upload','POST /v1/broker/uploads','{"host":"localhost","method":"POST","path":"/v1/broker/uploads","params":{},"query":"","headers":{},"content_type":""}',NULL,'79c6bf5cd29adc04b367fd7f8ea091d98833e02d550a80c2ba32efedbb63f7ab',NULL,NULL,'op_0664162bb2c385ad57f94b10c1620b46','e1eaa05a950db04e',1.79889624545779728886e+09,1.79889624546497130393e+09,1.7988962754577972889e+09,'accepted',1,'completed','ok',201,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "broker_operations" VALUES('op_0664162bb8450610e8dc20f08fc954b6','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','execute','create_issue','POST /v1/orgs/{org}/issues','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B227469746C65223A2250726F706F736564227D','ccf318ecc4fbd2001586e31b00a41a64404e17de7aa32cf54d4ad989c6e3108f','06315dfc33f487595284ae3464aed439117f47232b68a0324896aa1a60b4b7da',NULL,'06315dfc33f487595284ae3464aed439117f4723','66b798e4f8808dfb',1.79889624581863045689e+09,1.79889624585741543768e+09,1.79889627581863045693e+09,'verified',1,'completed','ok',201,'',NULL,'[201,[["content-type","application/json"],["etag","\"1\""]]]',X'7B226E756D626572223A352C227469746C65223A2250726F706F736564222C22626F6479223A22222C227374617465223A226F70656E222C226C6162656C73223A5B5D2C22617574686F72223A226F776E6572406578616D706C652E636F6D222C2261737369676E6565223A6E756C6C2C22637265617465645F6174223A22323032372D30312D30325431333A32343A30352E3833323733305A222C22757064617465645F6174223A22323032372D30312D30325431333A32343A30352E3833323733395A227D',1.79889624585741543768e+09,'read-back');
CREATE TABLE broker_permits (
	id TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	connection TEXT, 
	destination TEXT NOT NULL, 
	revision TEXT NOT NULL, 
	touches TEXT NOT NULL, 
	uses BIGINT NOT NULL, 
	granted_by TEXT, 
	created_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	used BIGINT NOT NULL, 
	withdrawn_at DOUBLE, 
	CONSTRAINT broker_permits_pkey PRIMARY KEY (id)
);
INSERT INTO "broker_permits" VALUES('permit_0664162ba4245943f58b9f92af89e038','','1',NULL,'acme/code','f087c1a2d1cab4c2','fix/*',100,NULL,1.79889624449954557425e+09,1.83043224449954557413e+09,0,NULL);
INSERT INTO "broker_permits" VALUES('permit_0664162ba433f4af236a85cfe761886c','','1',NULL,'acme/hosting','509e710e4bb4cb49','staging production',100,NULL,1.79889624450354051587e+09,1.83043224450354051584e+09,1,NULL);
INSERT INTO "broker_permits" VALUES('permit_0664162ba43a2e1f62919a0a51842d82','','1',NULL,'acme/index','0e59a3fb914d5429','acme-*',100,NULL,1.79889624450513458254e+09,1.83043224450513458256e+09,0,NULL);
CREATE TABLE broker_proposals (
	id TEXT NOT NULL, 
	sealed BLOB NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT broker_proposals_pkey PRIMARY KEY (id)
);
INSERT INTO "broker_proposals" VALUES('06315dfc33f487595284ae3464aed439117f47232b68a0324896aa1a60b4b7da',X'4F6785FF869F954580D3A327168931D674608255EC766C8FF4AD5E2F2297F7F9C5B96874F6EFC6C13BF7599B2EFB8522E3665B16B0BFB5E2AC066EB2EB495FC620E89985C6A96A807827C20230E62A145527565559C53243980EED2F52CCA40176604E65EBAD89F28BA9F704C39FDC6FA4AEECE129B564BC5AF3DD6B3F4E23D3768C1B31C3A1FA7DF7CFEF4DD1CBBCFD223A8B68028C20FE67A299B38F3FC40299E1CC51FD8F7DA0',1.80148824581473302845e+09);
CREATE TABLE broker_secrets (
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	bound TEXT NOT NULL, 
	key_id TEXT NOT NULL, 
	ciphertext BLOB NOT NULL, 
	updated_at DOUBLE NOT NULL, 
	CONSTRAINT broker_secrets_pkey PRIMARY KEY (name)
);
INSERT INTO "broker_secrets" VALUES('acme/guest-wifi','reveal','{}','0b55b9bf4af5',X'ED280CDDE1B47C13EC05649D71BA16ABB58BFAAD8873E5891DAC5BA8E989D3185E5C3B102FF420B67F4F7B047E7C36F048',1.79889624448293137552e+09);
INSERT INTO "broker_secrets" VALUES('destination.21603f127bcdb86476eb1e6b','inject','{"destination:acme/code": "http://127.0.0.1:37369/git/code.git"}','0b55b9bf4af5',X'59BD0A47F2DC8144A1F36191681662AADCB83BC10CAC18321F56F8AC78F3982BD2E993433A72259FC34B27513B06A480152278D9EEF3A8521E41FC15',1.79889624448622584339e+09);
INSERT INTO "broker_secrets" VALUES('destination.3b05e1c7dae7fa41188ad7cf','inject','{"destination:acme/index": "http://127.0.0.1:37369/index"}','0b55b9bf4af5',X'D1643F077D7C38C50751E2AC7123BFC99A0B78386757A464B85269B33341AFBC155282E0FE3E8F4FA5B365A623F3C7CA9805A9C516274F37F1358E11',1.7988962444882650375e+09);
INSERT INTO "broker_secrets" VALUES('destination.240ef43d04a7031e727d05dd','inject','{"destination:acme/hosting": "http://127.0.0.1:37369"}','0b55b9bf4af5',X'A11847E4172E44C77D8F8F0736BD5DDEC4196F30807E67AA60CD08539482532C9D2BA300AF2AA3091FC3ACE2753CF86D5F59A8DD88540A300DE08A17',1.79889624449104928972e+09);
CREATE TABLE broker_sign_ins (
	hash TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT broker_sign_ins_pkey PRIMARY KEY (hash)
);
INSERT INTO "broker_sign_ins" VALUES('f93acdfa35f8331a3793eb077cac862ac270dd471e880086718bacef8ad8d7d5','','1',1.79892504588547396662e+09);
CREATE TABLE broker_tokens (
	id TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	connection TEXT NOT NULL, 
	name TEXT NOT NULL, 
	abilities TEXT NOT NULL, 
	audience TEXT, 
	created_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	revoked_at DOUBLE, 
	used_at DOUBLE, 
	used_from TEXT, 
	used_by TEXT, 
	CONSTRAINT broker_tokens_pkey PRIMARY KEY (id)
);
INSERT INTO "broker_tokens" VALUES('tok_0664162ba51ae1b7a13e24620330b8ac','48bffabf8da03952ef191a623942b31038becb18fce8efcc82178cb65f50de8e','','1','tok_0664162ba51ae1b7a13e24620330b8ac','Demo (owner)','deploy files issues outbound publish push read reveal write',NULL,1.79889624456265735628e+09,1.80148824456265735623e+09,NULL,1.79889624550129461288e+09,'203.0.113.7','python-httpx2/2.18.4');
INSERT INTO "broker_tokens" VALUES('tok_0664162ba527a1df2766606765aff952','b92bb1ac76d517e6466a04e93dd54ac1f2ed398026096dcdeb10cb10b3e91d6a','','1','tok_0664162ba527a1df2766606765aff952','Demo (readonly)','deploy files issues outbound publish push read reveal',NULL,1.79889624456592130659e+09,1.80148824456592130663e+09,NULL,NULL,NULL,NULL);
INSERT INTO "broker_tokens" VALUES('tok_0664162ba52bcece1717cbe141f2e725','5584724162ee4cf45a79ef4fd68aa8cb547609ac6a8ffdd878971af9dbf227eb','','4','tok_0664162ba52bcece1717cbe141f2e725','Demo (outsider)','deploy files issues outbound publish push read reveal write',NULL,1.79889624456699013708e+09,1.80148824456699013707e+09,NULL,NULL,NULL,NULL);
INSERT INTO "broker_tokens" VALUES('tok_0664162ba53060aebe898f0685399fcd','e38d5b19819ae250d7f748cbd871194043ba1766a9ced9c6cba8d58afa2d6224','','1','tok_0664162ba53060aebe898f0685399fcd','Demo (revoked)','deploy files issues outbound publish push read reveal write',NULL,1798896244.56816,1801488244.56816,1.79889624456919646261e+09,NULL,NULL,NULL);
INSERT INTO "broker_tokens" VALUES('tok_0664162bb3f3873568437527a9bf8b76','67b7a3f01fcebb040233ad5f8e846ab6aea9ba9e7a24e3a4ba39b259bbb031a7','','1','tok_0664162bb3f3873568437527a9bf8b76','Editor','issues read','http://localhost/v1/mcp',1.79889624553562378888e+09,1.80148824553562378874e+09,NULL,NULL,NULL,NULL);
INSERT INTO "broker_tokens" VALUES('tok_0664162bb3f52365ecc9390614c1ad81','858036411b2c0cb140b0ee8148c33f5b65de3b7e1a9c4bbfe70ba474127002e3','','1','tok_0664162bb3f3873568437527a9bf8b76','Editor','issues read','http://localhost/v1/mcp',1.79889624553603553773e+09,1.79889714553603553772e+09,NULL,NULL,NULL,NULL);
CREATE TABLE broker_upload_tickets (
	hash TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT broker_upload_tickets_pkey PRIMARY KEY (hash)
);
INSERT INTO "broker_upload_tickets" VALUES('3f2ebd106aaf2108d0f49f681088e38d55b0e45d9d09b8311df592af9d568d9b','','1',1.79889684546089816097e+09);
CREATE TABLE broker_uploads (
	tenant TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	sha256 TEXT NOT NULL, 
	size BIGINT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	content BLOB NOT NULL, 
	CONSTRAINT broker_uploads_pkey PRIMARY KEY (tenant, subject, sha256)
);
INSERT INTO "broker_uploads" VALUES('','1','207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e',9,1.79898264517250609396e+09,X'72656C6561736500FF');
CREATE TABLE broker_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT broker_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "broker_version" VALUES('0005');
CREATE INDEX broker_approvals_expires_at ON broker_approvals (expires_at);
CREATE INDEX broker_approvals_subject_tenant_expires_at ON broker_approvals (subject, tenant, expires_at);
CREATE INDEX broker_events_subject_tenant_id ON broker_events (subject, tenant, id);
CREATE UNIQUE INDEX broker_operations_approval_id ON broker_operations (approval_id) WHERE approval_id IS NOT NULL;
CREATE INDEX broker_operations_awaits ON broker_operations (awaits) WHERE awaits IS NOT NULL;
CREATE INDEX broker_operations_fingerprint_state_updated_at ON broker_operations (fingerprint, state, updated_at);
CREATE UNIQUE INDEX broker_operations_key ON broker_operations ("key") WHERE key IS NOT NULL;
CREATE INDEX broker_operations_state_id ON broker_operations (state, id);
CREATE INDEX broker_tokens_connection ON broker_tokens (connection);
CREATE INDEX broker_tokens_expires_at ON broker_tokens (expires_at);
CREATE UNIQUE INDEX broker_tokens_hash ON broker_tokens (hash);
CREATE INDEX broker_tokens_tenant_subject ON broker_tokens (tenant, subject);
CREATE INDEX broker_oauth_clients_used_at_id ON broker_oauth_clients (used_at, id);
CREATE INDEX broker_oauth_consents_client_id ON broker_oauth_consents (client_id);
CREATE UNIQUE INDEX broker_oauth_consents_connection ON broker_oauth_consents (connection);
CREATE UNIQUE INDEX broker_oauth_consents_family_hash ON broker_oauth_consents (family_hash);
CREATE INDEX broker_oauth_consents_tenant_subject ON broker_oauth_consents (tenant, subject);
CREATE INDEX broker_oauth_refreshes_connection ON broker_oauth_refreshes (connection);
CREATE INDEX broker_proposals_expires_at ON broker_proposals (expires_at);
CREATE INDEX broker_leases_operation_id ON broker_leases (operation_id);
CREATE INDEX broker_leases_state_check_at ON broker_leases (state, check_at);
CREATE INDEX broker_leases_tenant_destination_fence ON broker_leases (tenant, destination, fence);
CREATE INDEX broker_leases_tenant_destination_resource_held ON broker_leases (tenant, destination, resource, held);
CREATE INDEX broker_leases_tenant_subject_id ON broker_leases (tenant, subject, id);
CREATE INDEX broker_permits_tenant_destination ON broker_permits (tenant, destination);
CREATE INDEX broker_permits_tenant_subject_destination ON broker_permits (tenant, subject, destination);
CREATE INDEX broker_upload_tickets_tenant_subject ON broker_upload_tickets (tenant, subject);
COMMIT;
