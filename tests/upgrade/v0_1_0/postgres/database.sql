SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.attachments (
    org_id integer NOT NULL,
    name character varying NOT NULL,
    version integer NOT NULL,
    content_type character varying NOT NULL,
    size integer NOT NULL,
    created_at timestamp without time zone NOT NULL,
    content bytea NOT NULL
);
CREATE TABLE public.broker_approvals (
    id text NOT NULL,
    tenant text NOT NULL,
    subject text NOT NULL,
    connection text NOT NULL,
    client text NOT NULL,
    tool text,
    route text NOT NULL,
    request text NOT NULL,
    body bytea,
    terms text,
    fingerprint text NOT NULL,
    binding text NOT NULL,
    state text NOT NULL,
    created_at double precision NOT NULL,
    expires_at double precision NOT NULL,
    decided_at double precision,
    decided_by text
);
CREATE TABLE public.broker_destinations (
    tenant text NOT NULL,
    name text NOT NULL,
    spec text NOT NULL
);
CREATE TABLE public.broker_events (
    id text NOT NULL,
    at double precision NOT NULL,
    tenant text NOT NULL,
    subject text NOT NULL,
    connection text NOT NULL,
    client text NOT NULL,
    way text NOT NULL,
    tool text,
    route text,
    status text NOT NULL,
    code text NOT NULL,
    http_status bigint,
    stage text NOT NULL,
    effects text NOT NULL,
    duration_ms double precision NOT NULL,
    operation_id text,
    approval_id text
);
CREATE TABLE public.broker_leases (
    id text NOT NULL,
    tenant text NOT NULL,
    subject text NOT NULL,
    operation_id text,
    permit_id text,
    destination text NOT NULL,
    spec text NOT NULL,
    resource text NOT NULL,
    sought text NOT NULL,
    created_at double precision NOT NULL,
    expires_at double precision NOT NULL,
    check_at double precision NOT NULL,
    fence bigint NOT NULL,
    held boolean NOT NULL,
    state text NOT NULL
);
CREATE TABLE public.broker_oauth_clients (
    id text NOT NULL,
    name text NOT NULL,
    redirect_uris text NOT NULL,
    secret_hash text,
    created_at double precision NOT NULL,
    used_at double precision
);
CREATE TABLE public.broker_oauth_consents (
    code_hash text NOT NULL,
    tenant text NOT NULL,
    subject text NOT NULL,
    client_id text NOT NULL,
    client_name text NOT NULL,
    redirect_uri text NOT NULL,
    challenge text NOT NULL,
    abilities text NOT NULL,
    declined text NOT NULL,
    audience text NOT NULL,
    created_at double precision NOT NULL,
    connection text,
    family_hash text
);
CREATE TABLE public.broker_oauth_refreshes (
    hash text NOT NULL,
    connection text NOT NULL,
    spent_at double precision
);
CREATE TABLE public.broker_operations (
    id text NOT NULL,
    tenant text NOT NULL,
    subject text NOT NULL,
    connection text NOT NULL,
    client text NOT NULL,
    way text NOT NULL,
    tool text,
    route text NOT NULL,
    request text NOT NULL,
    body bytea,
    fingerprint text NOT NULL,
    key text,
    approval_id text,
    run_key text NOT NULL,
    worker text NOT NULL,
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL,
    deadline_at double precision NOT NULL,
    state text NOT NULL,
    ended boolean NOT NULL,
    effects text NOT NULL,
    code text NOT NULL,
    http_status bigint NOT NULL,
    detail text NOT NULL,
    awaits text,
    response_headers text,
    response_body bytea,
    proved_at double precision,
    proved_by text
);
CREATE TABLE public.broker_permits (
    id text NOT NULL,
    tenant text NOT NULL,
    subject text NOT NULL,
    connection text,
    destination text NOT NULL,
    revision text NOT NULL,
    touches text NOT NULL,
    uses bigint NOT NULL,
    granted_by text,
    created_at double precision NOT NULL,
    expires_at double precision NOT NULL,
    used bigint NOT NULL,
    withdrawn_at double precision
);
CREATE TABLE public.broker_proposals (
    id text NOT NULL,
    sealed bytea NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.broker_secrets (
    name text NOT NULL,
    kind text NOT NULL,
    bound text NOT NULL,
    key_id text NOT NULL,
    ciphertext bytea NOT NULL,
    updated_at double precision NOT NULL
);
CREATE TABLE public.broker_sign_ins (
    hash text NOT NULL,
    tenant text NOT NULL,
    subject text NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.broker_tokens (
    id text NOT NULL,
    hash text NOT NULL,
    tenant text NOT NULL,
    subject text NOT NULL,
    connection text NOT NULL,
    name text NOT NULL,
    abilities text NOT NULL,
    audience text,
    created_at double precision NOT NULL,
    expires_at double precision NOT NULL,
    revoked_at double precision,
    used_at double precision,
    used_from text,
    used_by text
);
CREATE TABLE public.broker_upload_tickets (
    hash text NOT NULL,
    tenant text NOT NULL,
    subject text NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.broker_uploads (
    tenant text NOT NULL,
    subject text NOT NULL,
    sha256 text NOT NULL,
    size bigint NOT NULL,
    expires_at double precision NOT NULL,
    content bytea NOT NULL
);
CREATE TABLE public.broker_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.comments (
    id integer NOT NULL,
    issue_id integer NOT NULL,
    author_id integer,
    body character varying NOT NULL,
    created_at timestamp without time zone NOT NULL
);
CREATE SEQUENCE public.comments_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.comments_id_seq OWNED BY public.comments.id;
CREATE TABLE public.groups (
    org_id integer NOT NULL,
    name character varying NOT NULL,
    people json NOT NULL
);
CREATE TABLE public.issues (
    id integer NOT NULL,
    org_id integer NOT NULL,
    number integer NOT NULL,
    title character varying NOT NULL,
    body character varying NOT NULL,
    state character varying NOT NULL,
    author_id integer,
    assignee_id integer,
    revision integer NOT NULL,
    run_key character varying,
    created_at timestamp without time zone NOT NULL,
    updated_at timestamp without time zone NOT NULL
);
CREATE SEQUENCE public.issues_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.issues_id_seq OWNED BY public.issues.id;
CREATE TABLE public.labels (
    issue_id integer NOT NULL,
    name character varying NOT NULL
);
CREATE TABLE public.memberships (
    org_id integer NOT NULL,
    user_id integer NOT NULL,
    role character varying NOT NULL
);
CREATE TABLE public.messages (
    id integer NOT NULL,
    org_id integer NOT NULL,
    author_id integer,
    message_id character varying NOT NULL,
    terms json NOT NULL,
    run_key character varying,
    sent_at timestamp without time zone NOT NULL
);
CREATE SEQUENCE public.messages_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.messages_id_seq OWNED BY public.messages.id;
CREATE TABLE public.organizations (
    id integer NOT NULL,
    slug character varying NOT NULL,
    name character varying NOT NULL,
    last_issue integer NOT NULL
);
CREATE SEQUENCE public.organizations_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.organizations_id_seq OWNED BY public.organizations.id;
CREATE TABLE public.product_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.sessions (
    token_hash character varying NOT NULL,
    user_id integer NOT NULL,
    expires_at timestamp without time zone NOT NULL
);
CREATE TABLE public.users (
    id integer NOT NULL,
    email character varying NOT NULL,
    display_name character varying NOT NULL,
    password_hash character varying NOT NULL
);
CREATE SEQUENCE public.users_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.users_id_seq OWNED BY public.users.id;
ALTER TABLE ONLY public.comments ALTER COLUMN id SET DEFAULT nextval('public.comments_id_seq'::regclass);
ALTER TABLE ONLY public.issues ALTER COLUMN id SET DEFAULT nextval('public.issues_id_seq'::regclass);
ALTER TABLE ONLY public.messages ALTER COLUMN id SET DEFAULT nextval('public.messages_id_seq'::regclass);
ALTER TABLE ONLY public.organizations ALTER COLUMN id SET DEFAULT nextval('public.organizations_id_seq'::regclass);
ALTER TABLE ONLY public.users ALTER COLUMN id SET DEFAULT nextval('public.users_id_seq'::regclass);
INSERT INTO public.attachments VALUES (1, 'notes.txt', 1, 'text/plain', 34, '2027-01-02 13:36:48.400017', '\x4578706f727473206e6f7720696e636c75646520746865206c61737420726f772e0a');
INSERT INTO public.broker_approvals VALUES ('apr_0664165942e3be5ab0b0c601656440ec', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'send_message', 'POST /v1/orgs/{org}/messages', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/messages","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b22746f223a5b227465616d222c2264616e61406578616d706c652e6f7267225d2c227375626a656374223a22546865206578706f7274206973206669786564222c22626f6479223a2248656c6c6f20616c6c2c5c6e5c6e4578706f727473206e6f7720696e636c75646520746865206c61737420726f772e20546865206e6f746573206172652061747461636865642e222c226174746163686d656e7473223a5b226e6f7465732e747874225d7d', '{"audience":["dana@example.org","member@example.com","viewer@example.com"],"subject":"The export is fixed","body":"Hello all,\n\nExports now include the last row. The notes are attached.","attachments":[{"name":"notes.txt","version":1,"size":34,"sha256":"97dec5b004f2146c84f17d9e05818cd64c135fe09546f467b98e396b0df06754"}],"sender":"Owner <tracker@example.com>","reply_to":"owner@example.com","route":"smtp://127.0.0.1:38967","destination":{"name":"mail","kind":"mail","url":"smtp://127.0.0.1:38967","account":"tracker@example.com","revision":"10297c41a51646b7"}}', '4e72c50725da15e7bc06c4d5f50a2667dc02fe9fd9039fdd2dc6d0a1cc051f71', 'bd37129d9300374db939f7a9bda854d11ec2667d1c4b49288d046828d21e4960', 'consumed', 1798897009.8779507, 1798897909.8779507, 1798897009.9328246, 'person');
INSERT INTO public.broker_approvals VALUES ('apr_0664165947781e5e0b5c5795e2fa7fa8', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', '{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/3","params":{"org":"acme","number":"3"},"query":"","headers":{},"content_type":""}', '\x', NULL, 'a6bd5de43a907ef13a764b6b314838d633fd0f0bad9d90a245d03f793ce0da00', 'bccd9c11ee84beb375b2ad1f23f464b7a524089e65359984da351ec98b73f9d0', 'consumed', 1798897010.178078, 1798897910.178078, 1798897010.2008557, 'person');
INSERT INTO public.broker_approvals VALUES ('apr_066416594b0edeba9ba1fd488e12db96', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'deploy_release', 'POST /v1/orgs/{org}/deployments', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/deployments","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b2264657374696e6174696f6e223a22686f7374696e67222c22656e7669726f6e6d656e74223a2273746167696e67222c226172746966616374223a2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265227d', '{"environment":"staging","artifact":"207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e","request":"PUT http://127.0.0.1:35721/accounts/acme/environments/staging/deployments/EFFECT_ID","destination":{"name":"acme/hosting","kind":"deploy","url":"http://127.0.0.1:35721","account":"acme","revision":"e2233ff47c30ab82"},"upload":{"sha256":"207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e","size":9}}', '468e40b6a2711cab658d9cf7cd6a1cc30faa6d7dc783d25d97f632a91a570701', 'feb5879f7c36c38ee0235dec14d3da9ccf30b820b05e30e75d69e8af2710aa61', 'consumed', 1798897010.4132786, 1798897910.4132786, 1798897010.4619162, 'person');
INSERT INTO public.broker_approvals VALUES ('apr_066416594ebad7ec9446fae6f03369e4', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'call_api', 'POST /v1/orgs/{org}/secrets/{name}/reveal', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/secrets/guest-wifi/reveal","params":{"org":"acme","name":"guest-wifi"},"query":"","headers":{},"content_type":""}', NULL, '{"organization":"acme","name":"guest-wifi"}', 'e496db95c385ab1983775d9bb74631872bf66769a02e723da7866deac9b6492f', 'cc1f59109902f6e6e780f175cbb84e9ea3803fd7deb7e53586c7ef49155a5bc8', 'pending', 1798897010.6539116, 1798897910.6539116, NULL, NULL);
INSERT INTO public.broker_approvals VALUES ('apr_066416594efd48b8c6ff96d2dbb4c517', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', '{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/1","params":{"org":"acme","number":"1"},"query":"","headers":{},"content_type":""}', '\x', NULL, '67713c9df05418e116687de9e8e0d37acf91677d4ed78228d836235e3c35509b', 'c10b386e1a1094daf75cb4dc511d2bea49d069553aa5f7d11bc7848f503e4966', 'pending', 1798897010.6709204, 1798897910.6709204, NULL, NULL);
INSERT INTO public.broker_approvals VALUES ('apr_066416594f96e0c001f9309bda7917d8', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', '{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/2","params":{"org":"acme","number":"2"},"query":"","headers":{},"content_type":""}', '\x', NULL, 'b9c97d66837120cd888bb971481e9008baf0d43cbe1a8e5b055c4f244d483b63', 'e56237d2a71bc35e5092346fd0a847a90eb83fde94d9b2b05400f0c58fe90c7c', 'approved', 1798897010.71024, 1798897910.71024, 1798897010.7635083, 'person');
INSERT INTO public.broker_approvals VALUES ('apr_066416595010eeccd3145ab62ac3081f', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', '{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/4","params":{"org":"acme","number":"4"},"query":"","headers":{},"content_type":""}', '\x', NULL, '16322a6baeab95de985bcd00a5d877daf93620cff86e099c1f2365d9dc5ab9a9', '5349a2247f50842d41e6b64a28e041cc4dd98be72cc40bb54973381fcff6fbb7', 'denied', 1798897010.7414863, 1798897910.7414863, 1798897010.773809, 'person');
INSERT INTO public.broker_destinations VALUES ('', 'mail', '{"name":"mail","kind":"mail","url":"smtp://127.0.0.1:38967","touches":["*"],"account":"tracker@example.com","secret":null,"tenant":"","owners":[],"needs_permit":false,"options":{},"revision":"10297c41a51646b7","by_operator":true}');
INSERT INTO public.broker_destinations VALUES ('', 'acme/code', '{"name":"acme/code","kind":"git","url":"http://127.0.0.1:35721/git/code.git","touches":["fix/*"],"account":"acme","secret":"destination.21603f127bcdb86476eb1e6b","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"b9140e79c70abfd6","by_operator":true}');
INSERT INTO public.broker_destinations VALUES ('', 'acme/index', '{"name":"acme/index","kind":"publish","url":"http://127.0.0.1:35721/index","touches":["acme-*"],"account":"acme","secret":"destination.3b05e1c7dae7fa41188ad7cf","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"5da6fa6cc3d9ccf6","by_operator":true}');
INSERT INTO public.broker_destinations VALUES ('', 'acme/hosting', '{"name":"acme/hosting","kind":"deploy","url":"http://127.0.0.1:35721","touches":["staging","production"],"account":"acme","secret":"destination.240ef43d04a7031e727d05dd","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"e2233ff47c30ab82","by_operator":true}');
INSERT INTO public.broker_events VALUES ('ev_0664165936e09a1cb6975be2477cffe7', 1798897009.0907147, '', '', '', '', 'operator', NULL, 'DESTINATION mail', 'accepted', 'destination_set', 200, 'effect', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664165937a8c1b3b0510e2dfd770f9a', 1798897009.1419532, '', '', '', '', 'operator', NULL, 'DESTINATION acme/code', 'accepted', 'destination_set', 200, 'effect', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_066416593821e5bcf8544df1c69f3ac5', 1798897009.172965, '', '', '', '', 'operator', NULL, 'DESTINATION acme/index', 'accepted', 'destination_set', 200, 'effect', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664165938508eb6da610d56afb1b4ef', 1798897009.1849105, '', '', '', '', 'operator', NULL, 'DESTINATION acme/hosting', 'accepted', 'destination_set', 200, 'effect', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664165938c4c4ecd080fd29626171a0', 1798897009.2146606, '', '', '', '', 'operator', NULL, 'DESTINATION acme/code', 'accepted', 'permit_granted', 200, 'effect', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_066416593952c941366b27ba62888dbf', 1798897009.2510173, '', '', '', '', 'operator', NULL, 'DESTINATION acme/hosting', 'accepted', 'permit_granted', 200, 'effect', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664165939797926e16cd91d9b8dcb58', 1798897009.260921, '', '', '', '', 'operator', NULL, 'DESTINATION acme/index', 'accepted', 'permit_granted', 200, 'effect', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_066416593f6b1ba105608a24b430c5ee', 1798897009.650459, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'create_issue', 'POST /v1/orgs/{org}/issues', 'verified', 'ok', 201, 'verify', 'completed', 109.293, 'op_066416593def816b70345dc0f88bd163', NULL);
INSERT INTO public.broker_events VALUES ('ev_06641659409036bd4af4eeff46cd640a', 1798897009.725494, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'call_api', 'call_api', 'POST /v1/orgs/{org}/issues', 'verified', 'ok', 201, 'verify', 'completed', 55.874, 'op_066416593fc33228d9c3516e26a6606f', NULL);
INSERT INTO public.broker_events VALUES ('ev_06641659417a4d021e7921663a23997d', 1798897009.7854211, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'rest', NULL, 'POST /v1/orgs/{org}/issues', 'verified', 'ok', 201, 'verify', 'completed', 48.396, 'op_0664165940bdef4bf3c7bbfd87ae02e9', NULL);
INSERT INTO public.broker_events VALUES ('ev_066416593f6a803e4bd134647bec542c', 1798897009.6503048, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'verify', 'create_issue', 'GET /v1/orgs/{org}/issues', 'accepted', 'ok', 200, 'handler', 'none', 36.659, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_06641659408f9cf225781140c9526333', 1798897009.72534, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'verify', 'call_api', 'GET /v1/orgs/{org}/issues', 'accepted', 'ok', 200, 'handler', 'none', 27.366, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_066416594179be8e8571f1f8eaee7092', 1798897009.7852786, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'verify', NULL, 'GET /v1/orgs/{org}/issues', 'accepted', 'ok', 200, 'handler', 'none', 15.122, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_066416594337293055b277305852b6e8', 1798897009.8993058, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'send_message', 'POST /v1/orgs/{org}/messages', 'approval_required', 'approval_required', 428, 'approval', 'not_started', 99.635, NULL, 'apr_0664165942e3be5ab0b0c601656440ec');
INSERT INTO public.broker_events VALUES ('ev_06641659439b395b0844bef57228b471', 1798897009.9249215, '', '1', '', '', 'person', 'send_message', 'POST /v1/orgs/{org}/messages', 'accepted', 'approval_approved', 200, 'approval', 'none', 0, NULL, 'apr_0664165942e3be5ab0b0c601656440ec');
INSERT INTO public.broker_events VALUES ('ev_0664165942e322e1a2bafbf41eb5815f', 1798897009.8777945, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'terms', 'send_message', 'POST /v1/orgs/{org}/messages/preview', 'accepted', 'ok', 200, 'handler', 'none', 64.817, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664165944685499c5cda4c527effe23', 1798897009.9774287, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'terms', 'send_message', 'POST /v1/orgs/{org}/messages/preview', 'accepted', 'ok', 200, 'handler', 'none', 28.538, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664165946aa7bddf3862293761c336e', 1798897010.1254354, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'send_message', 'POST /v1/orgs/{org}/messages', 'verified', 'ok', 201, 'handler', 'completed', 181.947, 'op_0664165943ea3e7b0ad8743a2d0c4e03', 'apr_0664165942e3be5ab0b0c601656440ec');
INSERT INTO public.broker_events VALUES ('ev_06641659478720cbfa12f4d0a73fe509', 1798897010.1819208, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'approval_required', 'approval_required', 428, 'approval', 'not_started', 28.21, NULL, 'apr_0664165947781e5e0b5c5795e2fa7fa8');
INSERT INTO public.broker_events VALUES ('ev_0664165947c17fb703507256978154f2', 1798897010.196863, '', '1', '', '', 'person', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'accepted', 'approval_approved', 200, 'approval', 'none', 0, NULL, 'apr_0664165947781e5e0b5c5795e2fa7fa8');
INSERT INTO public.broker_events VALUES ('ev_0664165948bca5ba0d84dcd545e99ce4', 1798897010.261157, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'accepted', 'ok', 204, 'handler', 'completed', 46.332, 'op_066416594809566e063feb8cc7ba60ba', 'apr_0664165947781e5e0b5c5795e2fa7fa8');
INSERT INTO public.broker_events VALUES ('ev_066416594777b8ee7c80a94a3bd27d15', 1798897010.1779764, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'check', 'delete_issue', 'GET /v1/orgs/{org}/issues/{number}', 'accepted', 'ok', 200, 'handler', 'none', 19.046, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_06641659482fc79fa87543c3993ff261', 1798897010.2250955, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'check', 'delete_issue', 'GET /v1/orgs/{org}/issues/{number}', 'accepted', 'ok', 200, 'handler', 'none', 9.364, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664165949bec8192427417e9e54eeeb', 1798897010.3272402, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'create_upload', 'POST /v1/broker/uploads', 'accepted', 'ok', 201, 'handler', 'completed', 43.236, 'op_06641659492053b65e15364824f47c6c', NULL);
INSERT INTO public.broker_events VALUES ('ev_066416594b7b7cb5bb9699e0d4c173f0', 1798897010.4410844, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'deploy_release', 'POST /v1/orgs/{org}/deployments', 'approval_required', 'approval_required', 428, 'approval', 'not_started', 46.76, NULL, 'apr_066416594b0edeba9ba1fd488e12db96');
INSERT INTO public.broker_events VALUES ('ev_066416594bcc4ddf1d949b70b0cc958c', 1798897010.4617736, '', '1', '', '', 'person', 'deploy_release', 'POST /v1/orgs/{org}/deployments', 'accepted', 'approval_approved', 200, 'approval', 'none', 0, NULL, 'apr_066416594b0edeba9ba1fd488e12db96');
INSERT INTO public.broker_events VALUES ('ev_066416594b0e43b42d631dbbe936c74e', 1798897010.4131238, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'terms', 'deploy_release', 'POST /v1/orgs/{org}/deployments/preview', 'accepted', 'ok', 200, 'handler', 'none', 15.205, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_066416594c5230e32880ac83cb6e2e95', 1798897010.4960482, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'terms', 'deploy_release', 'POST /v1/orgs/{org}/deployments/preview', 'accepted', 'ok', 200, 'handler', 'none', 17.663, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_066416594e356f2771bab104080b583a', 1798897010.6197598, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'deploy_release', 'POST /v1/orgs/{org}/deployments', 'verified', 'ok', 201, 'handler', 'completed', 142.287, 'op_066416594c0b4f9d2e2c99245f6e91ab', 'apr_066416594b0edeba9ba1fd488e12db96');
INSERT INTO public.broker_events VALUES ('ev_066416594e5092226d4fb6c9e02946ea', 1798897010.6267066, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'create_upload', 'POST /v1/broker/uploads', 'accepted', 'ok', 201, 'handler', 'completed', 3.138, 'op_066416594e45a230a7b4055a5b700019', NULL);
INSERT INTO public.broker_events VALUES ('ev_066416594ec679d167f04d756f69782f', 1798897010.6568894, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'call_api', 'call_api', 'POST /v1/orgs/{org}/secrets/{name}/reveal', 'approval_required', 'approval_required', 428, 'approval', 'not_started', 27.063, NULL, 'apr_066416594ebad7ec9446fae6f03369e4');
INSERT INTO public.broker_events VALUES ('ev_066416594f29e4dc19ea3b9345733a05', 1798897010.6823404, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'approval_required', 'approval_required', 428, 'approval', 'not_started', 20.479, NULL, 'apr_066416594efd48b8c6ff96d2dbb4c517');
INSERT INTO public.broker_events VALUES ('ev_066416594fc12edc9782c54500b20104', 1798897010.7210703, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'approval_required', 'approval_required', 428, 'approval', 'not_started', 35.178, NULL, 'apr_066416594f96e0c001f9309bda7917d8');
INSERT INTO public.broker_events VALUES ('ev_066416595023b33ab66b2a2102b22e05', 1798897010.7462916, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'approval_required', 'approval_required', 428, 'approval', 'not_started', 20.196, NULL, 'apr_066416595010eeccd3145ab62ac3081f');
INSERT INTO public.broker_events VALUES ('ev_06641659504cf55e8668ef094b6060d5', 1798897010.7568533, '', '1', '', '', 'person', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'accepted', 'approval_approved', 200, 'approval', 'none', 0, NULL, 'apr_066416594f96e0c001f9309bda7917d8');
INSERT INTO public.broker_events VALUES ('ev_06641659508e67ff5ae4f9e0369fca68', 1798897010.7736075, '', '1', '', '', 'person', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'accepted', 'approval_denied', 200, 'approval', 'none', 0, NULL, 'apr_066416595010eeccd3145ab62ac3081f');
INSERT INTO public.broker_events VALUES ('ev_066416594eba665c68edf429416ec375', 1798897010.6537988, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'terms', 'call_api', 'GET /v1/orgs/{org}/secrets/{name}', 'accepted', 'ok', 200, 'handler', 'none', 22.112, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_066416594efd0c99f7d305dbea6a3ac4', 1798897010.67086, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'check', 'delete_issue', 'GET /v1/orgs/{org}/issues/{number}', 'accepted', 'ok', 200, 'handler', 'none', 8.296, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_066416594f9681335e2eed910b3fcd1f', 1798897010.710145, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'check', 'delete_issue', 'GET /v1/orgs/{org}/issues/{number}', 'accepted', 'ok', 200, 'handler', 'none', 19.926, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_066416595010aa2b1a2334f5b23b38aa', 1798897010.7414188, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'check', 'delete_issue', 'GET /v1/orgs/{org}/issues/{number}', 'accepted', 'ok', 200, 'handler', 'none', 11.45, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_066416595156c70ffc67bd6fc02e7215', 1798897010.824903, '', '1', 'tok_06641659513a764d3b0467b4a348926c', 'Editor', 'oauth', NULL, NULL, 'accepted', 'connected', 200, 'authenticate', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_066416595b8d28a92b6962146e896ab5', 1798897011.4941843, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'execute', 'create_issue', 'POST /v1/orgs/{org}/issues', 'verified', 'ok', 201, 'verify', 'completed', 132.396, 'op_06641659598a9764024576a2b7182ac1', NULL);
INSERT INTO public.broker_events VALUES ('ev_066416595c43a2fc474a7ca3050a5330', 1798897011.5408988, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'call_api', 'call_api', 'PATCH /v1/orgs/{org}/issues/{number}', 'unknown', 'route_raised', 500, 'handler', 'unknown', 22.126, 'op_066416595bf5bfadca03e285fd59765a', NULL);
INSERT INTO public.broker_events VALUES ('ev_06641659595f43eaa13fe69053a73590', 1798897011.3513637, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'execute', 'POST /v1/broker/selection/propose', 'accepted', 'ok', 200, 'handler', 'none', 18.092, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_066416595b8c8689e5f3f2c266056695', 1798897011.4940226, '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'verify', 'create_issue', 'GET /v1/orgs/{org}/issues', 'accepted', 'ok', 200, 'handler', 'none', 44.555, NULL, NULL);
INSERT INTO public.broker_leases VALUES ('effect_066416594504dc59ec55f0212fa8b755', '', '1', 'op_0664165943ea3e7b0ad8743a2d0c4e03', NULL, 'mail', '{"name":"mail","kind":"mail","url":"smtp://127.0.0.1:38967","touches":["*"],"account":"tracker@example.com","secret":null,"tenant":"","owners":[],"needs_permit":false,"options":{},"revision":"10297c41a51646b7","by_operator":true}', 'effect_066416594504dc59ec55f0212fa8b755', '{}', 1798897010.0175004, 1798897130.0175004, 1798897020.0175004, 1798897010017, false, 'verified');
INSERT INTO public.broker_leases VALUES ('effect_066416594d303fa323d2b13335ba94ae', '', '1', 'op_066416594c0b4f9d2e2c99245f6e91ab', 'permit_0664165938e4dffb43e11a510d5db819', 'acme/hosting', '{"name":"acme/hosting","kind":"deploy","url":"http://127.0.0.1:35721","touches":["staging","production"],"account":"acme","secret":"destination.240ef43d04a7031e727d05dd","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"e2233ff47c30ab82","by_operator":true}', 'staging', '{"environment": "staging", "artifact": "207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e", "account": "acme", "effect_id": "EFFECT_ID"}', 1798897010.5528955, 1798897130.5528955, 1798897020.5528955, 1798897010552, false, 'verified');
INSERT INTO public.broker_oauth_clients VALUES ('client_0664165950b371d808a68437afa84dff', 'Editor', 'http://127.0.0.1:7777/callback', NULL, 1798897010.7830894, 1798897010.803539);
INSERT INTO public.broker_oauth_consents VALUES ('ff9a27154ac414bd9644c15ee75a83367456aa13659b007807bdd8612189270d', '', '1', 'client_0664165950b371d808a68437afa84dff', 'Editor', 'http://127.0.0.1:7777/callback', '7w_YNF9DSfIdPf_pRjSq646_kPr-2-o9NAl16JGghdM', 'issues read', 'deploy files outbound publish push reveal write', 'http://localhost/v1/mcp', 1798897010.803539, 'tok_06641659513a764d3b0467b4a348926c', '82ef376d183218338dd1a517d104123b9f62a18a73614245e8d32a51dbb5a3b3');
INSERT INTO public.broker_oauth_refreshes VALUES ('e0237e984a5e3e26604e82199968ab8bd08804a1eff96667e20c91f8f84f0252', 'tok_06641659513a764d3b0467b4a348926c', NULL);
INSERT INTO public.broker_operations VALUES ('op_066416593def816b70345dc0f88bd163', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'create_issue', 'POST /v1/orgs/{org}/issues', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b227469746c65223a22436166c3a920e2989520776f6e2774206f70656e227d', 'f41005e974f6aa0fede79b45960f63059ebbf93af02dc577171e0993ff9b0a44', 'ad0f99676b453bdcb6cedaf869bd5416c1b72f0839c1f222dcb0c67ea622b093', NULL, 'ad0f99676b453bdcb6cedaf869bd5416c1b72f08', 'ff265b1028a88d29', 1798897009.553281, 1798897009.652753, 1798897039.553281, 'verified', true, 'completed', 'ok', 201, '', NULL, '[201,[["content-type","application/json"],["etag","\"1\""]]]', '\x7b226e756d626572223a322c227469746c65223a22436166c3a920e2989520776f6e2774206f70656e222c22626f6479223a22222c227374617465223a226f70656e222c226c6162656c73223a5b5d2c22617574686f72223a226f776e6572406578616d706c652e636f6d222c2261737369676e6565223a6e756c6c2c22637265617465645f6174223a22323032372d30312d30325431333a33363a34392e3630363131355a222c22757064617465645f6174223a22323032372d30312d30325431333a33363a34392e3630363132345a227d', 1798897009.652753, 'read-back');
INSERT INTO public.broker_operations VALUES ('op_066416593fc33228d9c3516e26a6606f', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'call_api', 'call_api', 'POST /v1/orgs/{org}/issues', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b227469746c65223a225468697264227d', '3ddc79ece0f090b4538d11cae6fd7d30fb5a95f5404a59894f0403a9f6b661e7', 'fe7525537543eeff2043f4800595d6db8148ec870786f116939eb9d849449aa0', NULL, 'fe7525537543eeff2043f4800595d6db8148ec87', 'ff265b1028a88d29', 1798897009.6730108, 1798897009.7258024, 1798897039.6730108, 'verified', true, 'completed', 'ok', 201, '', NULL, '[201,[["content-type","application/json"],["etag","\"1\""]]]', '\x7b226e756d626572223a332c227469746c65223a225468697264222c22626f6479223a22222c227374617465223a226f70656e222c226c6162656c73223a5b5d2c22617574686f72223a226f776e6572406578616d706c652e636f6d222c2261737369676e6565223a6e756c6c2c22637265617465645f6174223a22323032372d30312d30325431333a33363a34392e3639353136315a222c22757064617465645f6174223a22323032372d30312d30325431333a33363a34392e3639353136385a227d', 1798897009.7258024, 'read-back');
INSERT INTO public.broker_operations VALUES ('op_0664165940bdef4bf3c7bbfd87ae02e9', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'rest', NULL, 'POST /v1/orgs/{org}/issues', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b227469746c65223a22466f75727468227d', '376689d660eab73cd24f8c1c48eec8e1e4d61dcea13f04e440c447b0ab9b79a2', 'a92680ffcf8eca260035b234a95cfd99173fd85374aff9d1e5d4e70a424f4c42', NULL, 'a92680ffcf8eca260035b234a95cfd99173fd853', 'ff265b1028a88d29', 1798897009.7371998, 1798897009.7857037, 1798897039.7371998, 'verified', true, 'completed', 'ok', 201, '', NULL, '[201,[["content-type","application/json"],["etag","\"1\""]]]', '\x7b226e756d626572223a342c227469746c65223a22466f75727468222c22626f6479223a22222c227374617465223a226f70656e222c226c6162656c73223a5b5d2c22617574686f72223a226f776e6572406578616d706c652e636f6d222c2261737369676e6565223a6e756c6c2c22637265617465645f6174223a22323032372d30312d30325431333a33363a34392e3736363233305a222c22757064617465645f6174223a22323032372d30312d30325431333a33363a34392e3736363233375a227d', 1798897009.7857037, 'read-back');
INSERT INTO public.broker_operations VALUES ('op_0664165943ea3e7b0ad8743a2d0c4e03', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'send_message', 'POST /v1/orgs/{org}/messages', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/messages","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b22746f223a5b227465616d222c2264616e61406578616d706c652e6f7267225d2c227375626a656374223a22546865206578706f7274206973206669786564222c22626f6479223a2248656c6c6f20616c6c2c5c6e5c6e4578706f727473206e6f7720696e636c75646520746865206c61737420726f772e20546865206e6f746573206172652061747461636865642e222c226174746163686d656e7473223a5b226e6f7465732e747874225d7d', '4e72c50725da15e7bc06c4d5f50a2667dc02fe9fd9039fdd2dc6d0a1cc051f71', NULL, 'apr_0664165942e3be5ab0b0c601656440ec', 'cb244dbe6da66e2f80ab0ebed8ecae15da391e13', 'ff265b1028a88d29', 1798897009.9451506, 1798897010.129037, 1798897039.9451506, 'verified', true, 'completed', 'ok', 201, '', NULL, '[201,[["content-type","application/json"]]]', '\x7b226964223a312c226d6573736167655f6964223a223c6566666563745f3036363431363539343530346463353965633535663032313266613862373535406578616d706c652e636f6d3e222c2261756469656e6365223a5b2264616e61406578616d706c652e6f7267222c226d656d626572406578616d706c652e636f6d222c22766965776572406578616d706c652e636f6d225d2c227375626a656374223a22546865206578706f7274206973206669786564222c22626f6479223a2248656c6c6f20616c6c2c5c6e5c6e4578706f727473206e6f7720696e636c75646520746865206c61737420726f772e20546865206e6f746573206172652061747461636865642e222c226174746163686d656e7473223a5b7b226e616d65223a226e6f7465732e747874222c2276657273696f6e223a312c2273697a65223a33342c22736861323536223a2239376465633562303034663231343663383466313764396530353831386364363463313335666530393534366634363762393865333936623064663036373534227d5d2c2273656e646572223a224f776e6572203c747261636b6572406578616d706c652e636f6d3e222c2273656e745f6174223a22323032372d30312d30325431333a33363a35302e3130393132335a227d', 1798897010.129037, 'read-back');
INSERT INTO public.broker_operations VALUES ('op_066416594809566e063feb8cc7ba60ba', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', '{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/3","params":{"org":"acme","number":"3"},"query":"","headers":{},"content_type":""}', '\x', 'a6bd5de43a907ef13a764b6b314838d633fd0f0bad9d90a245d03f793ce0da00', NULL, 'apr_0664165947781e5e0b5c5795e2fa7fa8', '6f9e4eff3cb00e8b1335143b559bd80fac837d70', 'ff265b1028a88d29', 1798897010.215254, 1798897010.272753, 1798897040.215254, 'accepted', true, 'completed', 'ok', 204, '', NULL, '[204,[["content-type","application/json"]]]', '\x', NULL, NULL);
INSERT INTO public.broker_operations VALUES ('op_06641659492053b65e15364824f47c6c', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'create_upload', 'POST /v1/broker/uploads', '{"host":"localhost","method":"POST","path":"/v1/broker/uploads","params":{},"query":"","headers":{},"content_type":""}', NULL, '79c6bf5cd29adc04b367fd7f8ea091d98833e02d550a80c2ba32efedbb63f7ab', NULL, NULL, 'op_06641659492053b65e15364824f47c6c', 'ff265b1028a88d29', 1798897010.2866757, 1798897010.3276083, 1798897040.2866757, 'accepted', true, 'completed', 'ok', 201, '', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.broker_operations VALUES ('op_066416594c0b4f9d2e2c99245f6e91ab', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'deploy_release', 'POST /v1/orgs/{org}/deployments', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/deployments","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b2264657374696e6174696f6e223a22686f7374696e67222c22656e7669726f6e6d656e74223a2273746167696e67222c226172746966616374223a2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265227d', '468e40b6a2711cab658d9cf7cd6a1cc30faa6d7dc783d25d97f632a91a570701', NULL, 'apr_066416594b0edeba9ba1fd488e12db96', 'ff53e7db770d3ba56ae30bade13e695c6102df5e', 'ff265b1028a88d29', 1798897010.4779034, 1798897010.6199472, 1798897040.4779034, 'verified', true, 'completed', 'ok', 201, '', NULL, '[201,[["content-type","application/json"]]]', '\x7b226964223a226566666563745f3036363431363539346433303366613332336432623133333335626139346165222c22737461747573223a227665726966696564222c22656e7669726f6e6d656e74223a2273746167696e67222c226172746966616374223a2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265222c2272657175657374223a2250555420687474703a2f2f3132372e302e302e313a33353732312f6163636f756e74732f61636d652f656e7669726f6e6d656e74732f73746167696e672f6465706c6f796d656e74732f4546464543545f4944222c2264657374696e6174696f6e223a7b226e616d65223a2261636d652f686f7374696e67222c226b696e64223a226465706c6f79222c2275726c223a22687474703a2f2f3132372e302e302e313a3335373231222c226163636f756e74223a2261636d65222c227265766973696f6e223a2265323233336666343763333061623832227d2c2275706c6f6164223a7b22736861323536223a2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265222c2273697a65223a397d2c22687474705f737461747573223a3230307d', 1798897010.6199472, 'read-back');
INSERT INTO public.broker_operations VALUES ('op_066416594e45a230a7b4055a5b700019', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'tool', 'create_upload', 'POST /v1/broker/uploads', '{"host":"localhost","method":"POST","path":"/v1/broker/uploads","params":{},"query":"","headers":{},"content_type":""}', NULL, '79c6bf5cd29adc04b367fd7f8ea091d98833e02d550a80c2ba32efedbb63f7ab', NULL, NULL, 'op_066416594e45a230a7b4055a5b700019', 'ff265b1028a88d29', 1798897010.6239064, 1798897010.6277404, 1798897040.6239064, 'accepted', true, 'completed', 'ok', 201, '', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.broker_operations VALUES ('op_06641659598a9764024576a2b7182ac1', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'execute', 'create_issue', 'POST /v1/orgs/{org}/issues', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b227469746c65223a2250726f706f736564227d', 'ccf318ecc4fbd2001586e31b00a41a64404e17de7aa32cf54d4ad989c6e3108f', '06315dfc33f487595284ae3464aed439117f47232b68a0324896aa1a60b4b7da', NULL, '06315dfc33f487595284ae3464aed439117f4723', 'c7293dcc4778bdad', 1798897011.3624554, 1798897011.4968846, 1798897041.3624554, 'verified', true, 'completed', 'ok', 201, '', NULL, '[201,[["content-type","application/json"],["etag","\"1\""]]]', '\x7b226e756d626572223a352c227469746c65223a2250726f706f736564222c22626f6479223a22222c227374617465223a226f70656e222c226c6162656c73223a5b5d2c22617574686f72223a226f776e6572406578616d706c652e636f6d222c2261737369676e6565223a6e756c6c2c22637265617465645f6174223a22323032372d30312d30325431333a33363a35312e3432363031355a222c22757064617465645f6174223a22323032372d30312d30325431333a33363a35312e3432363032335a227d', 1798897011.4968846, 'read-back');
INSERT INTO public.broker_operations VALUES ('op_066416595bf5bfadca03e285fd59765a', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'call_api', 'call_api', 'PATCH /v1/orgs/{org}/issues/{number}', '{"host":"localhost","method":"PATCH","path":"/v1/orgs/acme/issues/4","params":{"org":"acme","number":"4"},"query":"","headers":{},"content_type":"application/json"}', '\x7b22626f6479223a224c6f7374227d', 'df2d3baf74bcb70da26bec027a8decfeee904c22888282824f6e65eaa4c7df92', NULL, NULL, 'op_066416595bf5bfadca03e285fd59765a', 'c7293dcc4778bdad', 1798897011.5209594, 1798897011.5490186, 1798897041.5209594, 'unknown', true, 'unknown', 'route_raised', 500, 'The route failed. It may or may not have taken effect. Do not send it again; ask get_operation, or tell the person.', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.broker_permits VALUES ('permit_06641659389ecf0fe02acd27d928b9f8', '', '1', NULL, 'acme/code', 'b9140e79c70abfd6', 'fix/*', 100, NULL, 1798897009.2049434, 1830433009.2049434, 0, NULL);
INSERT INTO public.broker_permits VALUES ('permit_06641659395bafa98c0dcc5b49fdc8e8', '', '1', NULL, 'acme/index', '5da6fa6cc3d9ccf6', 'acme-*', 100, NULL, 1798897009.253295, 1830433009.253295, 0, NULL);
INSERT INTO public.broker_permits VALUES ('permit_0664165938e4dffb43e11a510d5db819', '', '1', NULL, 'acme/hosting', 'e2233ff47c30ab82', 'staging production', 100, NULL, 1798897009.2228792, 1830433009.2228792, 1, NULL);
INSERT INTO public.broker_proposals VALUES ('06315dfc33f487595284ae3464aed439117f47232b68a0324896aa1a60b4b7da', '\x48bae4251c8daf183df52a63ec4ed18f6acc44c70fe6b299cf5c25ac81d8a57e7bac7517f987e88aedffde5e1e30b689ec7f5616f0625f1b6700367a514326131f5b3530c0aaacb743e00bdeca930f60e27deecfaa86d9d991df76ff8f0784a1f8b1a434ef33f0b06a2dbf1037314092774f1bbd3128dcf40350128ebda5f008f75abca104490b3e2848bc18b76bc14d92cfd35246f2f2033f5d33a1858c2614231352985abb8d38', 1801489011.3514545);
INSERT INTO public.broker_secrets VALUES ('acme/guest-wifi', 'reveal', '{}', 'ae116384401f', '\x37539cf4176144d48c0169b14b934b6ca927f7b353703bef9c00ba649a7eb142b32b1e5da6de7c1aeb3a9d36cc72559b41', 1798897009.1052713);
INSERT INTO public.broker_secrets VALUES ('destination.21603f127bcdb86476eb1e6b', 'inject', '{"destination:acme/code": "http://127.0.0.1:35721/git/code.git"}', 'ae116384401f', '\xec2af25a9944deb63b9db001cdf3a657753c856a84134059f42b977793f0fa00dced0e65d68eea5bb3026497f42ec53d914b27e0fc2750f961286e49', 1798897009.1213071);
INSERT INTO public.broker_secrets VALUES ('destination.3b05e1c7dae7fa41188ad7cf', 'inject', '{"destination:acme/index": "http://127.0.0.1:35721/index"}', 'ae116384401f', '\x454e128e0f138fac17b3f5d3f69994bcc2160d39cc95e9cb1394862bd3496ac3846b3e304039c6f1f13e52a8275721af29d27bd3fffe181d933d08ed', 1798897009.1432889);
INSERT INTO public.broker_secrets VALUES ('destination.240ef43d04a7031e727d05dd', 'inject', '{"destination:acme/hosting": "http://127.0.0.1:35721"}', 'ae116384401f', '\x6f73af3e94d1b7800ee29a9e70bb5f87b36dac71f2f8d33744eec4dc7d5b74eaff2cbe892f7d10d88ac95b8ce520b7bf750b8e2df7039a256ce3b78e', 1798897009.1755252);
INSERT INTO public.broker_sign_ins VALUES ('56211748fa48ec614a12e440b9c3baababe35f46fa6da245aa24b7079b587437', '', '1', 1798925811.5783458);
INSERT INTO public.broker_tokens VALUES ('tok_066416593b2f87a79d7bfbf1af6d5076', '9717095323160e90c50e2c6f76af6eaf48b9e57817f0308adf7fc27156452c6b', '', '1', 'tok_066416593b2f87a79d7bfbf1af6d5076', 'Demo (readonly)', 'deploy files issues outbound publish push read reveal', NULL, 1798897009.3730633, 1801489009.3730633, NULL, NULL, NULL, NULL);
INSERT INTO public.broker_tokens VALUES ('tok_066416593b4ea372f2cfda20473966db', 'a8397ce02d832f205bd7db4111c62a8a1beb154c02dcaf236919ff5aa90ead62', '', '4', 'tok_066416593b4ea372f2cfda20473966db', 'Demo (outsider)', 'deploy files issues outbound publish push read reveal write', NULL, 1798897009.381027, 1801489009.381027, NULL, NULL, NULL, NULL);
INSERT INTO public.broker_tokens VALUES ('tok_066416593b6b6856f0b5df166ab84d9e', '1ecfb169ac307a3ad40fd0f2014be287251f6e237a240074f8c388395eeba5d9', '', '1', 'tok_066416593b6b6856f0b5df166ab84d9e', 'Demo (revoked)', 'deploy files issues outbound publish push read reveal write', NULL, 1798897009.3883927, 1801489009.3883927, 1798897009.3929415, NULL, NULL, NULL);
INSERT INTO public.broker_tokens VALUES ('tok_066416593b0d105566d583d1e8965364', '54010c5e9bedee7baade63d93050bf21f8df31872bd392e4468e6981f665a4ae', '', '1', 'tok_066416593b0d105566d583d1e8965364', 'Demo (owner)', 'deploy files issues outbound publish push read reveal write', NULL, 1798897009.36424, 1801489009.36424, NULL, 1798897010.4771419, '203.0.113.7', 'python-httpx2/2.18.4');
INSERT INTO public.broker_tokens VALUES ('tok_06641659513a764d3b0467b4a348926c', 'c5020681cb92b9060e5341e9769017db0e0ac90e004dcacd412f56f45ce5f6a6', '', '1', 'tok_06641659513a764d3b0467b4a348926c', 'Editor', 'issues read', 'http://localhost/v1/mcp', 1798897010.8176548, 1801489010.8176548, NULL, NULL, NULL, NULL);
INSERT INTO public.broker_tokens VALUES ('tok_06641659513d99a9ba8490027a516cf8', '0fe71076f6288789eb61e7a97336f02900aaf13a75b0c44df30b1309483d4b76', '', '1', 'tok_06641659513a764d3b0467b4a348926c', 'Editor', 'issues read', 'http://localhost/v1/mcp', 1798897010.8184576, 1798897910.8184576, NULL, NULL, NULL, NULL);
INSERT INTO public.broker_upload_tickets VALUES ('c005c00b2c3897a2caac675a4b1792eb1e35b68d9fce6be77c03ebe021604ac3', '', '1', 1798897610.6256528);
INSERT INTO public.broker_uploads VALUES ('', '1', '207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e', 9, 1798983410.3568125, '\x72656c6561736500ff');
INSERT INTO public.broker_version VALUES ('0005');
INSERT INTO public.comments VALUES (1, 1, 2, 'It happens only without a final newline.', '2027-01-02 13:36:48.409247');
INSERT INTO public.groups VALUES (1, 'team', '["member@example.com", "viewer@example.com"]');
INSERT INTO public.issues VALUES (1, 1, 1, 'Export drops the last row', 'A CSV export of 100 rows holds 99.', 'open', 1, NULL, 1, NULL, '2027-01-02 13:36:48.383534', '2027-01-02 13:36:48.383544');
INSERT INTO public.issues VALUES (2, 2, 1, 'Renew the wildcard certificate', 'It expires at the end of the quarter.', 'open', 4, NULL, 1, NULL, '2027-01-02 13:36:48.383545', '2027-01-02 13:36:48.383545');
INSERT INTO public.issues VALUES (3, 1, 2, 'Café ☕ won''t open', '', 'open', 1, NULL, 1, 'ad0f99676b453bdcb6cedaf869bd5416c1b72f08', '2027-01-02 13:36:49.606115', '2027-01-02 13:36:49.606124');
INSERT INTO public.issues VALUES (5, 1, 4, 'Fourth', '', 'open', 1, NULL, 1, 'a92680ffcf8eca260035b234a95cfd99173fd853', '2027-01-02 13:36:49.76623', '2027-01-02 13:36:49.766237');
INSERT INTO public.issues VALUES (6, 1, 5, 'Proposed', '', 'open', 1, NULL, 1, '06315dfc33f487595284ae3464aed439117f4723', '2027-01-02 13:36:51.426015', '2027-01-02 13:36:51.426023');
INSERT INTO public.labels VALUES (1, 'bug');
INSERT INTO public.memberships VALUES (1, 1, 'owner');
INSERT INTO public.memberships VALUES (1, 2, 'member');
INSERT INTO public.memberships VALUES (1, 3, 'viewer');
INSERT INTO public.memberships VALUES (2, 4, 'owner');
INSERT INTO public.messages VALUES (1, 1, 1, '<effect_066416594504dc59ec55f0212fa8b755@example.com>', '{"audience": ["dana@example.org", "member@example.com", "viewer@example.com"], "subject": "The export is fixed", "body": "Hello all,\n\nExports now include the last row. The notes are attached.", "attachments": [{"name": "notes.txt", "version": 1, "size": 34, "sha256": "97dec5b004f2146c84f17d9e05818cd64c135fe09546f467b98e396b0df06754"}], "sender": "Owner <tracker@example.com>", "reply_to": "owner@example.com", "route": "smtp://127.0.0.1:38967", "destination": {"name": "mail", "kind": "mail", "url": "smtp://127.0.0.1:38967", "account": "tracker@example.com", "revision": "10297c41a51646b7"}}', 'cb244dbe6da66e2f80ab0ebed8ecae15da391e13', '2027-01-02 13:36:50.109123');
INSERT INTO public.organizations VALUES (2, 'globex', 'Globex', 1);
INSERT INTO public.organizations VALUES (1, 'acme', 'Acme', 5);
INSERT INTO public.product_version VALUES ('0001');
INSERT INTO public.sessions VALUES ('a44576c37a04c778f927a8e3da19191dfd5fe1c0cd0043694243567f94469df0', 1, '2027-01-16 13:36:49.352161');
INSERT INTO public.users VALUES (2, 'member@example.com', 'Member', '$argon2id$v=19$m=19456,t=2,p=1$yYH4neqFz9bDvYgtIiq5tw$aT8Jj7aX4wd6/xD71kvi8ul/Vz3ebS+T16JTwbJGFag');
INSERT INTO public.users VALUES (3, 'viewer@example.com', 'Viewer', '$argon2id$v=19$m=19456,t=2,p=1$OFXqWjt2ACgeFgGlmpTkkw$KlOtvjCMniOo1pO2gjt97T0pgI3t2vMkAk+AU+zNLFs');
INSERT INTO public.users VALUES (4, 'outsider@example.com', 'Outsider', '$argon2id$v=19$m=19456,t=2,p=1$/5UIG5YtaHjIgfpIuDCPuQ$TeHiBv9+OtqdCxn4c3KiuCJt3/AF8svsIzZLMmfTzm4');
INSERT INTO public.users VALUES (1, 'owner@example.com', 'Owner', '$argon2id$v=19$m=19456,t=2,p=1$NIXyWDyliGgfHGP9OBRtvA$bx1BAcfKsuL/8sdL2VSH7y/y977VI80oAfQvFSBrtwc');
SELECT pg_catalog.setval('public.comments_id_seq', 1, true);
SELECT pg_catalog.setval('public.issues_id_seq', 6, true);
SELECT pg_catalog.setval('public.messages_id_seq', 1, true);
SELECT pg_catalog.setval('public.organizations_id_seq', 2, true);
SELECT pg_catalog.setval('public.users_id_seq', 4, true);
ALTER TABLE ONLY public.broker_approvals
    ADD CONSTRAINT broker_approvals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.broker_destinations
    ADD CONSTRAINT broker_destinations_pkey PRIMARY KEY (tenant, name);
ALTER TABLE ONLY public.broker_events
    ADD CONSTRAINT broker_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.broker_leases
    ADD CONSTRAINT broker_leases_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.broker_oauth_clients
    ADD CONSTRAINT broker_oauth_clients_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.broker_oauth_consents
    ADD CONSTRAINT broker_oauth_consents_pkey PRIMARY KEY (code_hash);
ALTER TABLE ONLY public.broker_oauth_refreshes
    ADD CONSTRAINT broker_oauth_refreshes_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.broker_operations
    ADD CONSTRAINT broker_operations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.broker_permits
    ADD CONSTRAINT broker_permits_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.broker_proposals
    ADD CONSTRAINT broker_proposals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.broker_secrets
    ADD CONSTRAINT broker_secrets_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.broker_sign_ins
    ADD CONSTRAINT broker_sign_ins_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.broker_tokens
    ADD CONSTRAINT broker_tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.broker_upload_tickets
    ADD CONSTRAINT broker_upload_tickets_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.broker_uploads
    ADD CONSTRAINT broker_uploads_pkey PRIMARY KEY (tenant, subject, sha256);
ALTER TABLE ONLY public.broker_version
    ADD CONSTRAINT broker_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.attachments
    ADD CONSTRAINT pk_attachments PRIMARY KEY (org_id, name, version);
ALTER TABLE ONLY public.comments
    ADD CONSTRAINT pk_comments PRIMARY KEY (id);
ALTER TABLE ONLY public.groups
    ADD CONSTRAINT pk_groups PRIMARY KEY (org_id, name);
ALTER TABLE ONLY public.issues
    ADD CONSTRAINT pk_issues PRIMARY KEY (id);
ALTER TABLE ONLY public.labels
    ADD CONSTRAINT pk_labels PRIMARY KEY (issue_id, name);
ALTER TABLE ONLY public.memberships
    ADD CONSTRAINT pk_memberships PRIMARY KEY (org_id, user_id);
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT pk_messages PRIMARY KEY (id);
ALTER TABLE ONLY public.organizations
    ADD CONSTRAINT pk_organizations PRIMARY KEY (id);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT pk_sessions PRIMARY KEY (token_hash);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT pk_users PRIMARY KEY (id);
ALTER TABLE ONLY public.product_version
    ADD CONSTRAINT product_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.issues
    ADD CONSTRAINT uq_issues_org_id_number UNIQUE (org_id, number);
ALTER TABLE ONLY public.organizations
    ADD CONSTRAINT uq_organizations_slug UNIQUE (slug);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT uq_users_email UNIQUE (email);
CREATE INDEX broker_approvals_expires_at ON public.broker_approvals USING btree (expires_at);
CREATE INDEX broker_approvals_subject_tenant_expires_at ON public.broker_approvals USING btree (subject, tenant, expires_at);
CREATE INDEX broker_events_subject_tenant_id ON public.broker_events USING btree (subject, tenant, id);
CREATE INDEX broker_leases_operation_id ON public.broker_leases USING btree (operation_id);
CREATE INDEX broker_leases_state_check_at ON public.broker_leases USING btree (state, check_at);
CREATE INDEX broker_leases_tenant_destination_fence ON public.broker_leases USING btree (tenant, destination, fence);
CREATE INDEX broker_leases_tenant_destination_resource_held ON public.broker_leases USING btree (tenant, destination, resource, held);
CREATE INDEX broker_leases_tenant_subject_id ON public.broker_leases USING btree (tenant, subject, id);
CREATE INDEX broker_oauth_clients_used_at_id ON public.broker_oauth_clients USING btree (used_at, id);
CREATE INDEX broker_oauth_consents_client_id ON public.broker_oauth_consents USING btree (client_id);
CREATE UNIQUE INDEX broker_oauth_consents_connection ON public.broker_oauth_consents USING btree (connection);
CREATE UNIQUE INDEX broker_oauth_consents_family_hash ON public.broker_oauth_consents USING btree (family_hash);
CREATE INDEX broker_oauth_consents_tenant_subject ON public.broker_oauth_consents USING btree (tenant, subject);
CREATE INDEX broker_oauth_refreshes_connection ON public.broker_oauth_refreshes USING btree (connection);
CREATE UNIQUE INDEX broker_operations_approval_id ON public.broker_operations USING btree (approval_id) WHERE (approval_id IS NOT NULL);
CREATE INDEX broker_operations_awaits ON public.broker_operations USING btree (awaits) WHERE (awaits IS NOT NULL);
CREATE INDEX broker_operations_fingerprint_state_updated_at ON public.broker_operations USING btree (fingerprint, state, updated_at);
CREATE UNIQUE INDEX broker_operations_key ON public.broker_operations USING btree (key) WHERE (key IS NOT NULL);
CREATE INDEX broker_operations_state_id ON public.broker_operations USING btree (state, id);
CREATE INDEX broker_permits_tenant_destination ON public.broker_permits USING btree (tenant, destination);
CREATE INDEX broker_permits_tenant_subject_destination ON public.broker_permits USING btree (tenant, subject, destination);
CREATE INDEX broker_proposals_expires_at ON public.broker_proposals USING btree (expires_at);
CREATE INDEX broker_tokens_connection ON public.broker_tokens USING btree (connection);
CREATE INDEX broker_tokens_expires_at ON public.broker_tokens USING btree (expires_at);
CREATE UNIQUE INDEX broker_tokens_hash ON public.broker_tokens USING btree (hash);
CREATE INDEX broker_tokens_tenant_subject ON public.broker_tokens USING btree (tenant, subject);
CREATE INDEX broker_upload_tickets_tenant_subject ON public.broker_upload_tickets USING btree (tenant, subject);
CREATE INDEX ix_comments_issue_id ON public.comments USING btree (issue_id);
CREATE INDEX ix_issues_org_id_run_key_number ON public.issues USING btree (org_id, run_key, number);
CREATE INDEX ix_memberships_user_id ON public.memberships USING btree (user_id);
CREATE INDEX ix_messages_org_id_run_key ON public.messages USING btree (org_id, run_key);
CREATE INDEX ix_sessions_user_id ON public.sessions USING btree (user_id);
ALTER TABLE ONLY public.attachments
    ADD CONSTRAINT fk_attachments_org_id FOREIGN KEY (org_id) REFERENCES public.organizations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.comments
    ADD CONSTRAINT fk_comments_author_id FOREIGN KEY (author_id) REFERENCES public.users(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.comments
    ADD CONSTRAINT fk_comments_issue_id FOREIGN KEY (issue_id) REFERENCES public.issues(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.groups
    ADD CONSTRAINT fk_groups_org_id FOREIGN KEY (org_id) REFERENCES public.organizations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.issues
    ADD CONSTRAINT fk_issues_assignee_id FOREIGN KEY (assignee_id) REFERENCES public.users(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.issues
    ADD CONSTRAINT fk_issues_author_id FOREIGN KEY (author_id) REFERENCES public.users(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.issues
    ADD CONSTRAINT fk_issues_org_id FOREIGN KEY (org_id) REFERENCES public.organizations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.labels
    ADD CONSTRAINT fk_labels_issue_id FOREIGN KEY (issue_id) REFERENCES public.issues(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.memberships
    ADD CONSTRAINT fk_memberships_org_id FOREIGN KEY (org_id) REFERENCES public.organizations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.memberships
    ADD CONSTRAINT fk_memberships_user_id FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT fk_messages_author_id FOREIGN KEY (author_id) REFERENCES public.users(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT fk_messages_org_id FOREIGN KEY (org_id) REFERENCES public.organizations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT fk_sessions_user_id FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
