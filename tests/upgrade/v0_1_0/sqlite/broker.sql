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
INSERT INTO "broker_approvals" VALUES('apr_0664165908e601bab0757a7f81e9319c','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','send_message','POST /v1/orgs/{org}/messages','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/messages","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B22746F223A5B227465616D222C2264616E61406578616D706C652E6F7267225D2C227375626A656374223A22546865206578706F7274206973206669786564222C22626F6479223A2248656C6C6F20616C6C2C5C6E5C6E4578706F727473206E6F7720696E636C75646520746865206C61737420726F772E20546865206E6F746573206172652061747461636865642E222C226174746163686D656E7473223A5B226E6F7465732E747874225D7D','{"audience":["dana@example.org","member@example.com","viewer@example.com"],"subject":"The export is fixed","body":"Hello all,\n\nExports now include the last row. The notes are attached.","attachments":[{"name":"notes.txt","version":1,"size":34,"sha256":"97dec5b004f2146c84f17d9e05818cd64c135fe09546f467b98e396b0df06754"}],"sender":"Owner <tracker@example.com>","reply_to":"owner@example.com","route":"smtp://127.0.0.1:39083","destination":{"name":"mail","kind":"mail","url":"smtp://127.0.0.1:39083","account":"tracker@example.com","revision":"820daf32feb80155"}}','4e72c50725da15e7bc06c4d5f50a2667dc02fe9fd9039fdd2dc6d0a1cc051f71','0d6cda484fe68dffae1f93ed7911825424ab2c1e63e692621992f0258ee3350b','consumed',1.79889700607744121548e+09,1.79889790607744121551e+09,1.79889700608959674831e+09,'person');
INSERT INTO "broker_approvals" VALUES('apr_066416590be52a8983182d937b1f68fb','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/3","params":{"org":"acme","number":"3"},"query":"","headers":{},"content_type":""}',X'',NULL,'a6bd5de43a907ef13a764b6b314838d633fd0f0bad9d90a245d03f793ce0da00','8e1d2998fd019915ecccb211fab48520e405cf8873249fe6c4bfa8fcaf425033','consumed',1.79889700627383399009e+09,1.79889790627383399008e+09,1.7988970062780115604e+09,'person');
INSERT INTO "broker_approvals" VALUES('apr_066416590cc9845b6e86ab9828e1fff0','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','deploy_release','POST /v1/orgs/{org}/deployments','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/deployments","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B2264657374696E6174696F6E223A22686F7374696E67222C22656E7669726F6E6D656E74223A2273746167696E67222C226172746966616374223A2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265227D','{"environment":"staging","artifact":"207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e","request":"PUT http://127.0.0.1:33457/accounts/acme/environments/staging/deployments/EFFECT_ID","destination":{"name":"acme/hosting","kind":"deploy","url":"http://127.0.0.1:33457","account":"acme","revision":"0d7f1f19ed4c3141"},"upload":{"sha256":"207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e","size":9}}','468e40b6a2711cab658d9cf7cd6a1cc30faa6d7dc783d25d97f632a91a570701','fbde151e835164739157161f9d3dee5a1d2327eb895ac7f6698fc8865eb5d689','consumed',1.79889700633229279516e+09,1.79889790633229279515e+09,1.79889700633783149717e+09,'person');
INSERT INTO "broker_approvals" VALUES('apr_066416590e0f770180338ac0d6dd87e6','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','call_api','POST /v1/orgs/{org}/secrets/{name}/reveal','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/secrets/guest-wifi/reveal","params":{"org":"acme","name":"guest-wifi"},"query":"","headers":{},"content_type":""}',NULL,'{"organization":"acme","name":"guest-wifi"}','e496db95c385ab1983775d9bb74631872bf66769a02e723da7866deac9b6492f','8dd0fe286ba57f0a885ed9835e4c603edc556c381d4aec0fb44829f89f384a18','pending',1.79889700641573548316e+09,1.79889790641573548311e+09,NULL,NULL);
INSERT INTO "broker_approvals" VALUES('apr_066416590e76953c506c74dc37942a29','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/1","params":{"org":"acme","number":"1"},"query":"","headers":{},"content_type":""}',X'',NULL,'67713c9df05418e116687de9e8e0d37acf91677d4ed78228d836235e3c35509b','2528678d52d3d40bcea17f3407f8d4f076ddedbeadb4cbc95959a3986346b2b4','pending',1.79889700644213318828e+09,1.79889790644213318823e+09,NULL,NULL);
INSERT INTO "broker_approvals" VALUES('apr_066416590eb4bac36026d462870ec718','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/2","params":{"org":"acme","number":"2"},"query":"","headers":{},"content_type":""}',X'',NULL,'b9c97d66837120cd888bb971481e9008baf0d43cbe1a8e5b055c4f244d483b63','7f43fcd85ec9bdaf339605b84ad17dc0afa8f8e3b68f0c633fd8a9436a3d9a73','approved',1.79889700645804190637e+09,1.79889790645804190636e+09,1.79889700647939062118e+09,'person');
INSERT INTO "broker_approvals" VALUES('apr_066416590eff15764c365850b9494ff3','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/4","params":{"org":"acme","number":"4"},"query":"","headers":{},"content_type":""}',X'',NULL,'16322a6baeab95de985bcd00a5d877daf93620cff86e099c1f2365d9dc5ab9a9','22ced51b1fd82fa03e907fdc961ed4221ec1881e1fad92510362c1df96658c68','denied',1.79889700647707700725e+09,1.79889790647707700733e+09,1.79889700648588562017e+09,'person');
CREATE TABLE broker_destinations (
	tenant TEXT NOT NULL, 
	name TEXT NOT NULL, 
	spec TEXT NOT NULL, 
	CONSTRAINT broker_destinations_pkey PRIMARY KEY (tenant, name)
);
INSERT INTO "broker_destinations" VALUES('','mail','{"name":"mail","kind":"mail","url":"smtp://127.0.0.1:39083","touches":["*"],"account":"tracker@example.com","secret":null,"tenant":"","owners":[],"needs_permit":false,"options":{},"revision":"820daf32feb80155","by_operator":true}');
INSERT INTO "broker_destinations" VALUES('','acme/code','{"name":"acme/code","kind":"git","url":"http://127.0.0.1:33457/git/code.git","touches":["fix/*"],"account":"acme","secret":"destination.21603f127bcdb86476eb1e6b","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"7e2de3c0a71eb810","by_operator":true}');
INSERT INTO "broker_destinations" VALUES('','acme/index','{"name":"acme/index","kind":"publish","url":"http://127.0.0.1:33457/index","touches":["acme-*"],"account":"acme","secret":"destination.3b05e1c7dae7fa41188ad7cf","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"c259e99af74b70de","by_operator":true}');
INSERT INTO "broker_destinations" VALUES('','acme/hosting','{"name":"acme/hosting","kind":"deploy","url":"http://127.0.0.1:33457","touches":["staging","production"],"account":"acme","secret":"destination.240ef43d04a7031e727d05dd","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"0d7f1f19ed4c3141","by_operator":true}');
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
INSERT INTO "broker_events" VALUES('ev_06641658ff58b4ca9d2e9af17ed8c8d4',1.79889700545144438741e+09,'','','','','operator',NULL,'DESTINATION mail','accepted','destination_set',200,'effect','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_06641658ff8cce0327915775911d3a5a',1.79889700546478199958e+09,'','','','','operator',NULL,'DESTINATION acme/code','accepted','destination_set',200,'effect','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_06641658ffac251fa5dcac1e750e6945',1.79889700547280526163e+09,'','','','','operator',NULL,'DESTINATION acme/index','accepted','destination_set',200,'effect','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_06641658ffdb455c90d8c4766ab7b457',1.79889700548486948018e+09,'','','','','operator',NULL,'DESTINATION acme/hosting','accepted','destination_set',200,'effect','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_06641659001fe3a59e90fb6e2994c69e',1.79889700550243496895e+09,'','','','','operator',NULL,'DESTINATION acme/code','accepted','permit_granted',200,'effect','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_066416590048a27590296ad67a30438a',1.79889700551286625855e+09,'','','','','operator',NULL,'DESTINATION acme/hosting','accepted','permit_granted',200,'effect','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664165900773cdd2495d4f9c1907703',1.7988970055247962475e+09,'','','','','operator',NULL,'DESTINATION acme/index','accepted','permit_granted',200,'effect','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_06641659064bccba83e88e538d9118a4',1.79889700590689229965e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','create_issue','POST /v1/orgs/{org}/issues','verified','ok',201,'verify','completed',135.456,'op_06641659043d19b6c7a6f5daa7a62561',NULL);
INSERT INTO "broker_events" VALUES('ev_066416590744a9eb537268e0c2c7a66a',1.79889700597060155865e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','call_api','call_api','POST /v1/orgs/{org}/issues','verified','ok',201,'verify','completed',43.279,'op_06641659069c50658729aa6d2149b11d',NULL);
INSERT INTO "broker_events" VALUES('ev_06641659064b17a5c3edfad3c8617e74',1.79889700590671110149e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','verify','create_issue','GET /v1/orgs/{org}/issues','accepted','ok',200,'handler','none',62.14,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664165907441a379edaf5565d27b946',1.7988970059704585075e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','verify','call_api','GET /v1/orgs/{org}/issues','accepted','ok',200,'handler','none',7.766,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_06641659083bef14ec13ff0abf086b48',1.79889700603390336039e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','rest',NULL,'POST /v1/orgs/{org}/issues','verified','ok',201,'verify','completed',55.548,'op_066416590763b28a62c988faa0c37f79',NULL);
INSERT INTO "broker_events" VALUES('ev_0664165908f4cfb36448fc5a3071b75f',1.79889700608123087881e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','send_message','POST /v1/orgs/{org}/messages','approval_required','approval_required',428,'approval','not_started',42.142,NULL,'apr_0664165908e601bab0757a7f81e9319c');
INSERT INTO "broker_events" VALUES('ev_06641659091527f5e288dd31dd2205c9',1.79889700608951187132e+09,'','1','','','person','send_message','POST /v1/orgs/{org}/messages','accepted','approval_approved',200,'approval','none',0.0,NULL,'apr_0664165908e601bab0757a7f81e9319c');
INSERT INTO "broker_events" VALUES('ev_066416590b843a293910395b81a2fbcc',1.79889700624901795384e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','send_message','POST /v1/orgs/{org}/messages','verified','ok',201,'handler','completed',140.796,'op_06641659095f0a34b72bbfc5fa29e499','apr_0664165908e601bab0757a7f81e9319c');
INSERT INTO "broker_events" VALUES('ev_066416590be87ba65dedce692b1883e1',1.7988970062746834755e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','approval_required','approval_required',428,'approval','not_started',16.371,NULL,'apr_066416590be52a8983182d937b1f68fb');
INSERT INTO "broker_events" VALUES('ev_066416590bf53ce2eddc6b372e5ee400',1.79889700627794885635e+09,'','1','','','person','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','accepted','approval_approved',200,'approval','none',0.0,NULL,'apr_066416590be52a8983182d937b1f68fb');
INSERT INTO "broker_events" VALUES('ev_06641659083b4babf0030c32a43435f5',1.7988970060337393284e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','verify',NULL,'GET /v1/orgs/{org}/issues','accepted','ok',200,'handler','none',19.133,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_0664165908e5501d7a3c911fc52f797f',1.79889700607726407046e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','terms','send_message','POST /v1/orgs/{org}/messages/preview','accepted','ok',200,'handler','none',37.754,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_06641659099d5640e21d5cd1c7cb3a3c',1.79889700612437391279e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','terms','send_message','POST /v1/orgs/{org}/messages/preview','accepted','ok',200,'handler','none',10.985,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_066416590be4a6c18a12282974085d1e',1.7988970062737021446e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','check','delete_issue','GET /v1/orgs/{org}/issues/{number}','accepted','ok',200,'handler','none',15.022,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_066416590c5a8e29e375624540bdcf78',1.79889700630388641357e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','accepted','ok',204,'handler','completed',20.813,'op_066416590c09f763e78fb1b825b2fffc','apr_066416590be52a8983182d937b1f68fb');
INSERT INTO "broker_events" VALUES('ev_066416590c7e848f2ed69b91030a2fb3',1.79889700631309199332e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','create_upload','POST /v1/broker/uploads','accepted','ok',201,'handler','completed',4.67,'op_066416590c6cf392c012d2e4be4b7da3',NULL);
INSERT INTO "broker_events" VALUES('ev_066416590cd3850a776518f3487948a6',1.79889700633485317233e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','deploy_release','POST /v1/orgs/{org}/deployments','approval_required','approval_required',428,'approval','not_started',8.345,NULL,'apr_066416590cc9845b6e86ab9828e1fff0');
INSERT INTO "broker_events" VALUES('ev_066416590cdef1da2fc252b901938add',1.79889700633777689935e+09,'','1','','','person','deploy_release','POST /v1/orgs/{org}/deployments','accepted','approval_approved',200,'approval','none',0.0,NULL,'apr_066416590cc9845b6e86ab9828e1fff0');
INSERT INTO "broker_events" VALUES('ev_066416590da6e6e72774c256d3e6e962',1.79889700638896656036e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','deploy_release','POST /v1/orgs/{org}/deployments','verified','ok',201,'handler','completed',47.535,'op_066416590cedbec38fcf3f4ba934a717','apr_066416590cc9845b6e86ab9828e1fff0');
INSERT INTO "broker_events" VALUES('ev_066416590de5b66e8380f5f66e8f642b',1.79889700640504670136e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','create_upload','POST /v1/broker/uploads','accepted','ok',201,'handler','completed',14.809,'op_066416590dac6e8b4c703b1eb264f710',NULL);
INSERT INTO "broker_events" VALUES('ev_066416590e42d0a9ac5f7a4dc31c2610',1.79889700642888021465e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','call_api','call_api','POST /v1/orgs/{org}/secrets/{name}/reveal','approval_required','approval_required',428,'approval','not_started',15.072,NULL,'apr_066416590e0f770180338ac0d6dd87e6');
INSERT INTO "broker_events" VALUES('ev_066416590e81200a67220376d42031bc',1.79889700644483232494e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','approval_required','approval_required',428,'approval','not_started',13.721,NULL,'apr_066416590e76953c506c74dc37942a29');
INSERT INTO "broker_events" VALUES('ev_066416590edf2a98a4fabe93dd7bf875',1.79889700646890592569e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','approval_required','approval_required',428,'approval','not_started',15.156,NULL,'apr_066416590eb4bac36026d462870ec718');
INSERT INTO "broker_events" VALUES('ev_066416590f02f5bb26096ff5c089ffe8',1.79889700647806906699e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','approval_required','approval_required',428,'approval','not_started',7.239,NULL,'apr_066416590eff15764c365850b9494ff3');
INSERT INTO "broker_events" VALUES('ev_066416590f07eb6e4f389d3e02920954',1.79889700647933983802e+09,'','1','','','person','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','accepted','approval_approved',200,'approval','none',0.0,NULL,'apr_066416590eb4bac36026d462870ec718');
INSERT INTO "broker_events" VALUES('ev_066416590f214178063f214b0b6f132f',1.79889700648582530027e+09,'','1','','','person','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','accepted','approval_denied',200,'approval','none',0.0,NULL,'apr_066416590eff15764c365850b9494ff3');
INSERT INTO "broker_events" VALUES('ev_066416590c200b3ef592f139aa8ebb3f',1.79889700628890752791e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','check','delete_issue','GET /v1/orgs/{org}/issues/{number}','accepted','ok',200,'handler','none',5.544,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_066416590cc91e95945db102d9123824',1798897006.33219,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','terms','deploy_release','POST /v1/orgs/{org}/deployments/preview','accepted','ok',200,'handler','none',5.378,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_066416590cf2c1315e06e3b091eddfd7',1.79889700634284901625e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','terms','deploy_release','POST /v1/orgs/{org}/deployments/preview','accepted','ok',200,'handler','none',1.179,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_066416590e0f2c329815b39a8fedd025',1.79889700641566085818e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','terms','call_api','GET /v1/orgs/{org}/secrets/{name}','accepted','ok',200,'handler','none',1.576,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_066416590e765ab47be96ab09ba5a986',1.79889700644207453728e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','check','delete_issue','GET /v1/orgs/{org}/issues/{number}','accepted','ok',200,'handler','none',10.723,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_066416590eb48745e110ac8f5a281ffe',1.79889700645799160009e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','check','delete_issue','GET /v1/orgs/{org}/issues/{number}','accepted','ok',200,'handler','none',3.894,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_066416590efedfb917173251c31c20d3',1.79889700647702383993e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','check','delete_issue','GET /v1/orgs/{org}/issues/{number}','accepted','ok',200,'handler','none',5.942,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_066416590faa03e5d7063afe0305754b',1.79889700652083563809e+09,'','1','tok_066416590f8ca865daed9e8c9f1ee148','Editor','oauth',NULL,NULL,'accepted','connected',200,'authenticate','completed',0.0,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_066416591b4c3d247845784f8f3f7987',1.79889700728326177594e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','execute','create_issue','POST /v1/orgs/{org}/issues','verified','ok',201,'verify','completed',44.928,'op_066416591a9e554220bc19b1399824f8',NULL);
INSERT INTO "broker_events" VALUES('ev_066416591bd42a1eb18c28c90b96b636',1.79889700731805825227e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','call_api','call_api','PATCH /v1/orgs/{org}/issues/{number}','unknown','route_raised',500,'handler','unknown',22.856,'op_066416591b7b971fad9b85133a1846c5',NULL);
INSERT INTO "broker_events" VALUES('ev_066416591a80322fa26ef5c54305a7e6',1.79889700723102664943e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','execute','POST /v1/broker/selection/propose','accepted','ok',200,'handler','none',18.145,NULL,NULL);
INSERT INTO "broker_events" VALUES('ev_066416591b4ba9a332a97f19ae9b098d',1.79889700728311371803e+09,'','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','verify','create_issue','GET /v1/orgs/{org}/issues','accepted','ok',200,'handler','none',18.017,NULL,NULL);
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
INSERT INTO "broker_leases" VALUES('effect_0664165909d8aa39b00b958a33a8f4b6','','1','op_06641659095f0a34b72bbfc5fa29e499',NULL,'mail','{"name":"mail","kind":"mail","url":"smtp://127.0.0.1:39083","touches":["*"],"account":"tracker@example.com","secret":null,"tenant":"","owners":[],"needs_permit":false,"options":{},"revision":"820daf32feb80155","by_operator":true}','effect_0664165909d8aa39b00b958a33a8f4b6','{}',1.79889700613956212997e+09,1.79889712613956212995e+09,1.79889701613956212991e+09,1798897006139,0,'verified');
INSERT INTO "broker_leases" VALUES('effect_066416590d2795747feb677229b8998a','','1','op_066416590cedbec38fcf3f4ba934a717','permit_06641659003985bc4e6ce9e4c2751acd','acme/hosting','{"name":"acme/hosting","kind":"deploy","url":"http://127.0.0.1:33457","touches":["staging","production"],"account":"acme","secret":"destination.240ef43d04a7031e727d05dd","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"0d7f1f19ed4c3141","by_operator":true}','staging','{"environment": "staging", "artifact": "207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e", "account": "acme", "effect_id": "EFFECT_ID"}',1.79889700635637331009e+09,1.79889712635637331007e+09,1.79889701635637331003e+09,1798897006356,0,'verified');
CREATE TABLE broker_oauth_clients (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	redirect_uris TEXT NOT NULL, 
	secret_hash TEXT, 
	created_at DOUBLE NOT NULL, 
	used_at DOUBLE, 
	CONSTRAINT broker_oauth_clients_pkey PRIMARY KEY (id)
);
INSERT INTO "broker_oauth_clients" VALUES('client_066416590f2be6496f20f440c2e20263','Editor','http://127.0.0.1:7777/callback',NULL,1.79889700648855018613e+09,1.79889700649744582175e+09);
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
INSERT INTO "broker_oauth_consents" VALUES('298d445aca675a08b31d3ce84101690c0f0952382a2ec05bb048101fe8c92055','','1','client_066416590f2be6496f20f440c2e20263','Editor','http://127.0.0.1:7777/callback','7w_YNF9DSfIdPf_pRjSq646_kPr-2-o9NAl16JGghdM','issues read','deploy files outbound publish push reveal write','http://localhost/v1/mcp',1.79889700649744582175e+09,'tok_066416590f8ca865daed9e8c9f1ee148','eb6d4b5f843f113bee626c5a08a4efdc7c70b808d78387c4eab8a2e7eb74c057');
CREATE TABLE broker_oauth_refreshes (
	hash TEXT NOT NULL, 
	connection TEXT NOT NULL, 
	spent_at DOUBLE, 
	CONSTRAINT broker_oauth_refreshes_pkey PRIMARY KEY (hash)
);
INSERT INTO "broker_oauth_refreshes" VALUES('9d9141fa2c20270a8a4ac4f8de6254af21601b6916eb8990789213075834d107','tok_066416590f8ca865daed9e8c9f1ee148',NULL);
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
INSERT INTO "broker_operations" VALUES('op_06641659043d19b6c7a6f5daa7a62561','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','create_issue','POST /v1/orgs/{org}/issues','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B227469746C65223A22436166C3A920E2989520776F6E2774206F70656E227D','f41005e974f6aa0fede79b45960f63059ebbf93af02dc577171e0993ff9b0a44','ad0f99676b453bdcb6cedaf869bd5416c1b72f0839c1f222dcb0c67ea622b093',NULL,'ad0f99676b453bdcb6cedaf869bd5416c1b72f08','dcb8aa7461423b3b',1.79889700577205705642e+09,1.79889700590701675413e+09,1.79889703577205705645e+09,'verified',1,'completed','ok',201,'',NULL,'[201,[["content-type","application/json"],["etag","\"1\""]]]',X'7B226E756D626572223A322C227469746C65223A22436166C3A920E2989520776F6E2774206F70656E222C22626F6479223A22222C227374617465223A226F70656E222C226C6162656C73223A5B5D2C22617574686F72223A226F776E6572406578616D706C652E636F6D222C2261737369676E6565223A6E756C6C2C22637265617465645F6174223A22323032372D30312D30325431333A33363A34352E3831323336365A222C22757064617465645F6174223A22323032372D30312D30325431333A33363A34352E3831323337345A227D',1.79889700590701675413e+09,'read-back');
INSERT INTO "broker_operations" VALUES('op_06641659069c50658729aa6d2149b11d','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','call_api','call_api','POST /v1/orgs/{org}/issues','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B227469746C65223A225468697264227D','3ddc79ece0f090b4538d11cae6fd7d30fb5a95f5404a59894f0403a9f6b661e7','fe7525537543eeff2043f4800595d6db8148ec870786f116939eb9d849449aa0',NULL,'fe7525537543eeff2043f4800595d6db8148ec87','dcb8aa7461423b3b',1.79889700592750406259e+09,1.79889700597069311137e+09,1.79889703592750406263e+09,'verified',1,'completed','ok',201,'',NULL,'[201,[["content-type","application/json"],["etag","\"1\""]]]',X'7B226E756D626572223A332C227469746C65223A225468697264222C22626F6479223A22222C227374617465223A226F70656E222C226C6162656C73223A5B5D2C22617574686F72223A226F776E6572406578616D706C652E636F6D222C2261737369676E6565223A6E756C6C2C22637265617465645F6174223A22323032372D30312D30325431333A33363A34352E3934393831365A222C22757064617465645F6174223A22323032372D30312D30325431333A33363A34352E3934393832345A227D',1.79889700597069311137e+09,'read-back');
INSERT INTO "broker_operations" VALUES('op_066416590763b28a62c988faa0c37f79','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','rest',NULL,'POST /v1/orgs/{org}/issues','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B227469746C65223A22466F75727468227D','376689d660eab73cd24f8c1c48eec8e1e4d61dcea13f04e440c447b0ab9b79a2','a92680ffcf8eca260035b234a95cfd99173fd85374aff9d1e5d4e70a424f4c42',NULL,'a92680ffcf8eca260035b234a95cfd99173fd853','dcb8aa7461423b3b',1.7988970059785468578e+09,1.7988970060370173455e+09,1.79889703597854685784e+09,'verified',1,'completed','ok',201,'',NULL,'[201,[["content-type","application/json"],["etag","\"1\""]]]',X'7B226E756D626572223A342C227469746C65223A22466F75727468222C22626F6479223A22222C227374617465223A226F70656E222C226C6162656C73223A5B5D2C22617574686F72223A226F776E6572406578616D706C652E636F6D222C2261737369676E6565223A6E756C6C2C22637265617465645F6174223A22323032372D30312D30325431333A33363A34362E3030313932335A222C22757064617465645F6174223A22323032372D30312D30325431333A33363A34362E3030313933325A227D',1.7988970060370173455e+09,'read-back');
INSERT INTO "broker_operations" VALUES('op_06641659095f0a34b72bbfc5fa29e499','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','send_message','POST /v1/orgs/{org}/messages','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/messages","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B22746F223A5B227465616D222C2264616E61406578616D706C652E6F7267225D2C227375626A656374223A22546865206578706F7274206973206669786564222C22626F6479223A2248656C6C6F20616C6C2C5C6E5C6E4578706F727473206E6F7720696E636C75646520746865206C61737420726F772E20546865206E6F746573206172652061747461636865642E222C226174746163686D656E7473223A5B226E6F7465732E747874225D7D','4e72c50725da15e7bc06c4d5f50a2667dc02fe9fd9039fdd2dc6d0a1cc051f71',NULL,'apr_0664165908e601bab0757a7f81e9319c','307e2a195da1c6d5308e40d3aca3bda578f9e32d','dcb8aa7461423b3b',1.79889700610842657091e+09,1.79889700624915862083e+09,1.79889703610842657081e+09,'verified',1,'completed','ok',201,'',NULL,'[201,[["content-type","application/json"]]]',X'7B226964223A312C226D6573736167655F6964223A223C6566666563745F3036363431363539303964386161333962303062393538613333613866346236406578616D706C652E636F6D3E222C2261756469656E6365223A5B2264616E61406578616D706C652E6F7267222C226D656D626572406578616D706C652E636F6D222C22766965776572406578616D706C652E636F6D225D2C227375626A656374223A22546865206578706F7274206973206669786564222C22626F6479223A2248656C6C6F20616C6C2C5C6E5C6E4578706F727473206E6F7720696E636C75646520746865206C61737420726F772E20546865206E6F746573206172652061747461636865642E222C226174746163686D656E7473223A5B7B226E616D65223A226E6F7465732E747874222C2276657273696F6E223A312C2273697A65223A33342C22736861323536223A2239376465633562303034663231343663383466313764396530353831386364363463313335666530393534366634363762393865333936623064663036373534227D5D2C2273656E646572223A224F776E6572203C747261636B6572406578616D706C652E636F6D3E222C2273656E745F6174223A22323032372D30312D30325431333A33363A34362E3233383137395A227D',1.79889700624915862083e+09,'read-back');
INSERT INTO "broker_operations" VALUES('op_066416590c09f763e78fb1b825b2fffc','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','delete_issue','DELETE /v1/orgs/{org}/issues/{number}','{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/3","params":{"org":"acme","number":"3"},"query":"","headers":{},"content_type":""}',X'','a6bd5de43a907ef13a764b6b314838d633fd0f0bad9d90a245d03f793ce0da00',NULL,'apr_066416590be52a8983182d937b1f68fb','d5301eafe78585a9ea8c84460ce1c7c0c733877c','dcb8aa7461423b3b',1.79889700628325557713e+09,1.79889700630403590207e+09,1.79889703628325557703e+09,'accepted',1,'completed','ok',204,'',NULL,'[204,[["content-type","application/json"]]]',X'',NULL,NULL);
INSERT INTO "broker_operations" VALUES('op_066416590c6cf392c012d2e4be4b7da3','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','create_upload','POST /v1/broker/uploads','{"host":"localhost","method":"POST","path":"/v1/broker/uploads","params":{},"query":"","headers":{},"content_type":""}',NULL,'79c6bf5cd29adc04b367fd7f8ea091d98833e02d550a80c2ba32efedbb63f7ab',NULL,NULL,'op_066416590c6cf392c012d2e4be4b7da3','dcb8aa7461423b3b',1.7988970063085954189e+09,1.79889700631315946582e+09,1.79889703630859541889e+09,'accepted',1,'completed','ok',201,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "broker_operations" VALUES('op_066416590cedbec38fcf3f4ba934a717','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','deploy_release','POST /v1/orgs/{org}/deployments','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/deployments","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B2264657374696E6174696F6E223A22686F7374696E67222C22656E7669726F6E6D656E74223A2273746167696E67222C226172746966616374223A2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265227D','468e40b6a2711cab658d9cf7cd6a1cc30faa6d7dc783d25d97f632a91a570701',NULL,'apr_066416590cc9845b6e86ab9828e1fff0','8ed592b909ecbd38ac1c991ab27c1a32ed0f2764','dcb8aa7461423b3b',1.79889700634156632415e+09,1.79889700638906145091e+09,1.79889703634156632424e+09,'verified',1,'completed','ok',201,'',NULL,'[201,[["content-type","application/json"]]]',X'7B226964223A226566666563745F3036363431363539306432373935373437666562363737323239623839393861222C22737461747573223A227665726966696564222C22656E7669726F6E6D656E74223A2273746167696E67222C226172746966616374223A2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265222C2272657175657374223A2250555420687474703A2F2F3132372E302E302E313A33333435372F6163636F756E74732F61636D652F656E7669726F6E6D656E74732F73746167696E672F6465706C6F796D656E74732F4546464543545F4944222C2264657374696E6174696F6E223A7B226E616D65223A2261636D652F686F7374696E67222C226B696E64223A226465706C6F79222C2275726C223A22687474703A2F2F3132372E302E302E313A3333343537222C226163636F756E74223A2261636D65222C227265766973696F6E223A2230643766316631396564346333313431227D2C2275706C6F6164223A7B22736861323536223A2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265222C2273697A65223A397D2C22687474705F737461747573223A3230307D',1.79889700638906145091e+09,'read-back');
INSERT INTO "broker_operations" VALUES('op_066416590dac6e8b4c703b1eb264f710','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','tool','create_upload','POST /v1/broker/uploads','{"host":"localhost","method":"POST","path":"/v1/broker/uploads","params":{},"query":"","headers":{},"content_type":""}',NULL,'79c6bf5cd29adc04b367fd7f8ea091d98833e02d550a80c2ba32efedbb63f7ab',NULL,NULL,'op_066416590dac6e8b4c703b1eb264f710','dcb8aa7461423b3b',1.79889700639038276671e+09,1.79889700640512967115e+09,1.79889703639038276675e+09,'accepted',1,'completed','ok',201,'',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "broker_operations" VALUES('op_066416591a9e554220bc19b1399824f8','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','execute','create_issue','POST /v1/orgs/{org}/issues','{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}',X'7B227469746C65223A2250726F706F736564227D','ccf318ecc4fbd2001586e31b00a41a64404e17de7aa32cf54d4ad989c6e3108f','06315dfc33f487595284ae3464aed439117f47232b68a0324896aa1a60b4b7da',NULL,'06315dfc33f487595284ae3464aed439117f4723','ca30ed98edd5a686',1.79889700723874187472e+09,1.7988970072833509445e+09,1.79889703723874187467e+09,'verified',1,'completed','ok',201,'',NULL,'[201,[["content-type","application/json"],["etag","\"1\""]]]',X'7B226E756D626572223A352C227469746C65223A2250726F706F736564222C22626F6479223A22222C227374617465223A226F70656E222C226C6162656C73223A5B5D2C22617574686F72223A226F776E6572406578616D706C652E636F6D222C2261737369676E6565223A6E756C6C2C22637265617465645F6174223A22323032372D30312D30325431333A33363A34372E3235373439355A222C22757064617465645F6174223A22323032372D30312D30325431333A33363A34372E3235373530325A227D',1.7988970072833509445e+09,'read-back');
INSERT INTO "broker_operations" VALUES('op_066416591b7b971fad9b85133a1846c5','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','call_api','call_api','PATCH /v1/orgs/{org}/issues/{number}','{"host":"localhost","method":"PATCH","path":"/v1/orgs/acme/issues/4","params":{"org":"acme","number":"4"},"query":"","headers":{},"content_type":"application/json"}',X'7B22626F6479223A224C6F7374227D','df2d3baf74bcb70da26bec027a8decfeee904c22888282824f6e65eaa4c7df92',NULL,NULL,'op_066416591b7b971fad9b85133a1846c5','ca30ed98edd5a686',1.79889700729538321499e+09,1.79889700731817078586e+09,1.7988970372953832149e+09,'unknown',1,'unknown','route_raised',500,'The route failed. It may or may not have taken effect. Do not send it again; ask get_operation, or tell the person.',NULL,NULL,NULL,NULL,NULL);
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
INSERT INTO "broker_permits" VALUES('permit_0664165900099b24fa822c74235c3ad2','','1',NULL,'acme/code','7e2de3c0a71eb810','fix/*',100,NULL,1.79889700549673104291e+09,1.83043300549673104279e+09,0,NULL);
INSERT INTO "broker_permits" VALUES('permit_06641659003985bc4e6ce9e4c2751acd','','1',NULL,'acme/hosting','0d7f1f19ed4c3141','staging production',100,NULL,1.79889700550899696348e+09,1.83043300550899696354e+09,1,NULL);
INSERT INTO "broker_permits" VALUES('permit_06641659006861836957b15ef0015854','','1',NULL,'acme/index','c259e99af74b70de','acme-*',100,NULL,1.79889700552099323273e+09,1.8304330055209932327e+09,0,NULL);
CREATE TABLE broker_proposals (
	id TEXT NOT NULL, 
	sealed BLOB NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT broker_proposals_pkey PRIMARY KEY (id)
);
INSERT INTO "broker_proposals" VALUES('06315dfc33f487595284ae3464aed439117f47232b68a0324896aa1a60b4b7da',X'372F82D71122AB814FFC7A5FF7D661E30993F3F8A013CE05A0373A479826D9EBDFA9E551ECE297F333FE8018C5E534F34C89028978DE057E350EE01F20B5BCF14D86C1D1952900A865F9409F95112E08A2B36C16C1CE9FD923595F5E861B57C9B3BC1D66858862AB4A0DF81AB71E670B274E7190DF10642EEE7823DA4B2F364D3396EA70DFB40A500D79ED0344858E7240BCF13581CFB9B1799ECA5C2FEDF56498F81B1208E67721',1.80148900723111796383e+09);
CREATE TABLE broker_secrets (
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	bound TEXT NOT NULL, 
	key_id TEXT NOT NULL, 
	ciphertext BLOB NOT NULL, 
	updated_at DOUBLE NOT NULL, 
	CONSTRAINT broker_secrets_pkey PRIMARY KEY (name)
);
INSERT INTO "broker_secrets" VALUES('acme/guest-wifi','reveal','{}','a9dd1aade0cb',X'48764317B36473D290F99C4982FA1FDE50F739E93C7269B7D7F2FA3208D2B80AC75BA7F8E90F94DE9383E832BA2AD046D4',1798897005.45823);
INSERT INTO "broker_secrets" VALUES('destination.21603f127bcdb86476eb1e6b','inject','{"destination:acme/code": "http://127.0.0.1:33457/git/code.git"}','a9dd1aade0cb',X'FCD88F8167195825A9401AF47D0354330B789FA82FF3CD3042C86202FDA64DFB5DB2A4ECCECAA864D7E43012939FC2AA3EDBF05010F56A87D4B3BC77',1.7988970054611229896e+09);
INSERT INTO "broker_secrets" VALUES('destination.3b05e1c7dae7fa41188ad7cf','inject','{"destination:acme/index": "http://127.0.0.1:33457/index"}','a9dd1aade0cb',X'1DF1FFD82CDFAF1FEB48C9389A12230F9580CDDF75706F99A71A4FC799C3827344429ECD4331A339D9FE9281074CCCB83DAE480B1B6536D96AD6119E',1.79889700546907591819e+09);
INSERT INTO "broker_secrets" VALUES('destination.240ef43d04a7031e727d05dd','inject','{"destination:acme/hosting": "http://127.0.0.1:33457"}','a9dd1aade0cb',X'7577380592A475B88977EF95A5E9CFDBB735E18FA34DBEF95F71E0C66F68759FC21310C6660EFAB6647A5E287F3CB4F32FAC69614A573C6752116E2D',1.79889700547705483433e+09);
CREATE TABLE broker_sign_ins (
	hash TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT broker_sign_ins_pkey PRIMARY KEY (hash)
);
INSERT INTO "broker_sign_ins" VALUES('a8039635a40f30d038232ebcea28257454f860d2eea9f0ce7539fe5892cd6f55','','1',1.79892580735225486752e+09);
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
INSERT INTO "broker_tokens" VALUES('tok_0664165901cbb792cb97bebcaa67cc05','10e762409275942447f81cbf569aa658af82246eea8006f4d8c01930e4c2cb5c','','1','tok_0664165901cbb792cb97bebcaa67cc05','Demo (owner)','deploy files issues outbound publish push read reveal write',NULL,1.79889700561195898056e+09,1.80148900561195898055e+09,NULL,1.79889700647060418129e+09,'203.0.113.7','python-httpx2/2.18.4');
INSERT INTO "broker_tokens" VALUES('tok_0664165901d1c24d6a2bb00afd19e600','02fc55d56e2c82091b54efb84dc91560c7615937dd031d6857f85110cced0a32','','1','tok_0664165901d1c24d6a2bb00afd19e600','Demo (readonly)','deploy files issues outbound publish push read reveal',NULL,1.79889700561350655556e+09,1.80148900561350655555e+09,NULL,NULL,NULL,NULL);
INSERT INTO "broker_tokens" VALUES('tok_0664165901d39493d126fedc6688f3d8','acc87678f1a572e7415b14a20094fa72570a65686cb9c990e2b80fd92a448b25','','4','tok_0664165901d39493d126fedc6688f3d8','Demo (outsider)','deploy files issues outbound publish push read reveal write',NULL,1.79889700561397194861e+09,1.80148900561397194864e+09,NULL,NULL,NULL,NULL);
INSERT INTO "broker_tokens" VALUES('tok_0664165901eebdd92cd30251cd0e68e5','49045ed74dd2c4eb37714b45a05889e73b03eb56d6c5ccc753b7194538e9ec72','','1','tok_0664165901eebdd92cd30251cd0e68e5','Demo (revoked)','deploy files issues outbound publish push read reveal write',NULL,1.7988970056209254265e+09,1.80148900562092542645e+09,1.79889700562482714651e+09,NULL,NULL,NULL);
INSERT INTO "broker_tokens" VALUES('tok_066416590f8ca865daed9e8c9f1ee148','ace4b1cf8a8ace775e235c5ae00f054d2fa863e1e5a3ccaab2b4cc55452020ce','','1','tok_066416590f8ca865daed9e8c9f1ee148','Editor','issues read','http://localhost/v1/mcp',1.79889700651332044606e+09,1.80148900651332044596e+09,NULL,NULL,NULL,NULL);
INSERT INTO "broker_tokens" VALUES('tok_066416590f8e25dd540265de5faaa602','fbad3cca937b4d8d6a9fa0c5e1a0211edc53888b3461f8a35c2ad1faf4ecdb14','','1','tok_066416590f8ca865daed9e8c9f1ee148','Editor','issues read','http://localhost/v1/mcp',1.79889700651370143891e+09,1.7988979065137014389e+09,NULL,NULL,NULL,NULL);
CREATE TABLE broker_upload_tickets (
	hash TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT broker_upload_tickets_pkey PRIMARY KEY (hash)
);
INSERT INTO "broker_upload_tickets" VALUES('53f6d63ca2558607bcefc738e636d5f9b5b063718a493f1f89fa8a8eae90d5ab','','1',1.79889760640096521377e+09);
CREATE TABLE broker_uploads (
	tenant TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	sha256 TEXT NOT NULL, 
	size BIGINT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	content BLOB NOT NULL, 
	CONSTRAINT broker_uploads_pkey PRIMARY KEY (tenant, subject, sha256)
);
INSERT INTO "broker_uploads" VALUES('','1','207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e',9,1.79898340632022929195e+09,X'72656C6561736500FF');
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
