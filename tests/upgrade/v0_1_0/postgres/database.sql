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
INSERT INTO public.attachments VALUES (1, 'notes.txt', 1, 'text/plain', 34, '2027-01-02 13:24:06.680575', '\x4578706f727473206e6f7720696e636c75646520746865206c61737420726f772e0a');
INSERT INTO public.broker_approvals VALUES ('apr_0664162bd00fd6f41c82890ac7380ac8', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'send_message', 'POST /v1/orgs/{org}/messages', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/messages","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b22746f223a5b227465616d222c2264616e61406578616d706c652e6f7267225d2c227375626a656374223a22546865206578706f7274206973206669786564222c22626f6479223a2248656c6c6f20616c6c2c5c6e5c6e4578706f727473206e6f7720696e636c75646520746865206c61737420726f772e20546865206e6f746573206172652061747461636865642e222c226174746163686d656e7473223a5b226e6f7465732e747874225d7d', '{"audience":["dana@example.org","member@example.com","viewer@example.com"],"subject":"The export is fixed","body":"Hello all,\n\nExports now include the last row. The notes are attached.","attachments":[{"name":"notes.txt","version":1,"size":34,"sha256":"97dec5b004f2146c84f17d9e05818cd64c135fe09546f467b98e396b0df06754"}],"sender":"Owner <tracker@example.com>","reply_to":"owner@example.com","route":"smtp://127.0.0.1:34261","destination":{"name":"mail","kind":"mail","url":"smtp://127.0.0.1:34261","account":"tracker@example.com","revision":"96b86d766d1b8279"}}', '4e72c50725da15e7bc06c4d5f50a2667dc02fe9fd9039fdd2dc6d0a1cc051f71', '5d353fd1e2a4ae4181bed2851647368585cc47abc5c5a94ba61bca363b8f39c7', 'consumed', 1798896247.3778784, 1798897147.3778784, 1798896247.3844702, 'person');
INSERT INTO public.broker_approvals VALUES ('apr_0664162bd1c6bd914ebaf1c684817e6c', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', '{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/3","params":{"org":"acme","number":"3"},"query":"","headers":{},"content_type":""}', '\x', NULL, 'a6bd5de43a907ef13a764b6b314838d633fd0f0bad9d90a245d03f793ce0da00', 'e1c9aaac930a40bbc3bc83784b47bd567c8e0f46e9cce34bd2d9b457a8fdea8e', 'consumed', 1798896247.490237, 1798897147.490237, 1798896247.4982152, 'person');
INSERT INTO public.broker_approvals VALUES ('apr_0664162bd2c79574d5f0946c02157157', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'deploy_release', 'POST /v1/orgs/{org}/deployments', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/deployments","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b2264657374696e6174696f6e223a22686f7374696e67222c22656e7669726f6e6d656e74223a2273746167696e67222c226172746966616374223a2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265227d', '{"environment":"staging","artifact":"207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e","request":"PUT http://127.0.0.1:36355/accounts/acme/environments/staging/deployments/EFFECT_ID","destination":{"name":"acme/hosting","kind":"deploy","url":"http://127.0.0.1:36355","account":"acme","revision":"af99fb3a65d09abe"},"upload":{"sha256":"207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e","size":9}}', '468e40b6a2711cab658d9cf7cd6a1cc30faa6d7dc783d25d97f632a91a570701', 'a13e246f4ec9857391217900ad13def2f162f10ccd2d8f314521e59877c33ebe', 'consumed', 1798896247.555989, 1798897147.555989, 1798896247.5701287, 'person');
INSERT INTO public.broker_approvals VALUES ('apr_0664162bd3ffbf14eabd368ac4e7122a', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'call_api', 'POST /v1/orgs/{org}/secrets/{name}/reveal', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/secrets/guest-wifi/reveal","params":{"org":"acme","name":"guest-wifi"},"query":"","headers":{},"content_type":""}', NULL, '{"organization":"acme","name":"guest-wifi"}', 'e496db95c385ab1983775d9bb74631872bf66769a02e723da7866deac9b6492f', 'bfae2ca549b6b31c214a972fcaee3043f9023bd5b574a948046e79710d8bbcc2', 'pending', 1798896247.6359031, 1798897147.6359031, NULL, NULL);
INSERT INTO public.broker_approvals VALUES ('apr_0664162bd4439a903cad4cebdb38a384', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', '{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/1","params":{"org":"acme","number":"1"},"query":"","headers":{},"content_type":""}', '\x', NULL, '67713c9df05418e116687de9e8e0d37acf91677d4ed78228d836235e3c35509b', 'd3e31a374ff74951073627e65f58778bab1eec0228833b596806c6b186a2ad63', 'pending', 1798896247.6532745, 1798897147.6532745, NULL, NULL);
INSERT INTO public.broker_approvals VALUES ('apr_0664162bd48090a1b30fd0af2f1d228f', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', '{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/2","params":{"org":"acme","number":"2"},"query":"","headers":{},"content_type":""}', '\x', NULL, 'b9c97d66837120cd888bb971481e9008baf0d43cbe1a8e5b055c4f244d483b63', '9e1dc8677f01909610fcdf3b3382f0a20357746a2c93a878bc99a02ec7c1a4f4', 'approved', 1798896247.6688807, 1798897147.6688807, 1798896247.7070203, 'person');
INSERT INTO public.broker_approvals VALUES ('apr_0664162bd4bf1e24387b473ce15affa3', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', '{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/4","params":{"org":"acme","number":"4"},"query":"","headers":{},"content_type":""}', '\x', NULL, '16322a6baeab95de985bcd00a5d877daf93620cff86e099c1f2365d9dc5ab9a9', '4aa0699451a38cf2f54212d05ba08bdca8e4b94404a399a75d4cf23e8bd0faa1', 'denied', 1798896247.6848943, 1798897147.6848943, 1798896247.7102847, 'person');
INSERT INTO public.broker_destinations VALUES ('', 'mail', '{"name":"mail","kind":"mail","url":"smtp://127.0.0.1:34261","touches":["*"],"account":"tracker@example.com","secret":null,"tenant":"","owners":[],"needs_permit":false,"options":{},"revision":"96b86d766d1b8279","by_operator":true}');
INSERT INTO public.broker_destinations VALUES ('', 'acme/code', '{"name":"acme/code","kind":"git","url":"http://127.0.0.1:36355/git/code.git","touches":["fix/*"],"account":"acme","secret":"destination.21603f127bcdb86476eb1e6b","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"eaaa88c4fd07b591","by_operator":true}');
INSERT INTO public.broker_destinations VALUES ('', 'acme/index', '{"name":"acme/index","kind":"publish","url":"http://127.0.0.1:36355/index","touches":["acme-*"],"account":"acme","secret":"destination.3b05e1c7dae7fa41188ad7cf","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"7dd3b648ead1193e","by_operator":true}');
INSERT INTO public.broker_destinations VALUES ('', 'acme/hosting', '{"name":"acme/hosting","kind":"deploy","url":"http://127.0.0.1:36355","touches":["staging","production"],"account":"acme","secret":"destination.240ef43d04a7031e727d05dd","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"af99fb3a65d09abe","by_operator":true}');
INSERT INTO public.broker_events VALUES ('ev_0664162bca8d73dd1762dab56dfb1a09', 1798896247.0168192, '', '', '', '', 'operator', NULL, 'DESTINATION mail', 'accepted', 'destination_set', 200, 'effect', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bcaebd37aff992c82f428dcfb', 1798896247.040979, '', '', '', '', 'operator', NULL, 'DESTINATION acme/code', 'accepted', 'destination_set', 200, 'effect', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bcb2a3b303c1030f1cca84200', 1798896247.0569553, '', '', '', '', 'operator', NULL, 'DESTINATION acme/index', 'accepted', 'destination_set', 200, 'effect', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bcb59267a4a9e83658d53f427', 1798896247.0689662, '', '', '', '', 'operator', NULL, 'DESTINATION acme/hosting', 'accepted', 'destination_set', 200, 'effect', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bcb97a6459e9085b10e0e7231', 1798896247.0849664, '', '', '', '', 'operator', NULL, 'DESTINATION acme/code', 'accepted', 'permit_granted', 200, 'effect', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bcbb68cc047f1b9250750adf0', 1798896247.0928762, '', '', '', '', 'operator', NULL, 'DESTINATION acme/hosting', 'accepted', 'permit_granted', 200, 'effect', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bcbe586db8aa5954b9b413fee', 1798896247.1049027, '', '', '', '', 'operator', NULL, 'DESTINATION acme/index', 'accepted', 'permit_granted', 200, 'effect', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bcf46bac3c8ac42735dcc6cd2', 1798896247.3263948, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'create_issue', 'POST /v1/orgs/{org}/issues', 'verified', 'ok', 201, 'verify', 'completed', 40.153, 'op_0664162bceb4fbb0e439e841190e156e', NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bcf9d2d7b8b247ed0c4a71859', 1798896247.348525, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'call_api', 'call_api', 'POST /v1/orgs/{org}/issues', 'verified', 'ok', 201, 'verify', 'completed', 18.293, 'op_0664162bcf57508949407fcd88d89247', NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bcfdfb84cafa742897c1f4939', 1798896247.36556, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'rest', NULL, 'POST /v1/orgs/{org}/issues', 'verified', 'ok', 201, 'verify', 'completed', 11.919, 'op_0664162bcfb1e5af2e2e4ae91ab729cc', NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bd01b9fe940764afddd382c12', 1798896247.3808954, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'send_message', 'POST /v1/orgs/{org}/messages', 'approval_required', 'approval_required', 428, 'approval', 'not_started', 10.329, NULL, 'apr_0664162bd00fd6f41c82890ac7380ac8');
INSERT INTO public.broker_events VALUES ('ev_0664162bd02926a0d95050ec8277ab42', 1798896247.3843586, '', '1', '', '', 'person', 'send_message', 'POST /v1/orgs/{org}/messages', 'accepted', 'approval_approved', 200, 'approval', 'none', 0, NULL, 'apr_0664162bd00fd6f41c82890ac7380ac8');
INSERT INTO public.broker_events VALUES ('ev_0664162bd1846eef1f7f2473a2e2dd4f', 1798896247.4732628, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'send_message', 'POST /v1/orgs/{org}/messages', 'verified', 'ok', 201, 'handler', 'completed', 86.791, 'op_0664162bd032c55302d7c11e2a609613', 'apr_0664162bd00fd6f41c82890ac7380ac8');
INSERT INTO public.broker_events VALUES ('ev_0664162bd1d0faf8c6b6cece73cf5b4f', 1798896247.4928582, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'approval_required', 'approval_required', 428, 'approval', 'not_started', 14.678, NULL, 'apr_0664162bd1c6bd914ebaf1c684817e6c');
INSERT INTO public.broker_events VALUES ('ev_0664162bd1e58721f30ffa66ad5b1f4e', 1798896247.4981198, '', '1', '', '', 'person', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'accepted', 'approval_approved', 200, 'approval', 'none', 0, NULL, 'apr_0664162bd1c6bd914ebaf1c684817e6c');
INSERT INTO public.broker_events VALUES ('ev_0664162bd24e684eb17d44f754d730dd', 1798896247.524968, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'accepted', 'ok', 204, 'handler', 'completed', 23.476, 'op_0664162bd1f3e15d471aa143d3d54808', 'apr_0664162bd1c6bd914ebaf1c684817e6c');
INSERT INTO public.broker_events VALUES ('ev_0664162bd2750e3860a8b656147d747b', 1798896247.534862, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'create_upload', 'POST /v1/broker/uploads', 'accepted', 'ok', 201, 'handler', 'completed', 6.777, 'op_0664162bd25bc861290ed607e4d29d6a', NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bcf46328e83cc0aef3c98865e', 1798896247.3262584, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'verify', 'create_issue', 'GET /v1/orgs/{org}/issues', 'accepted', 'ok', 200, 'handler', 'none', 11.092, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bcf9cc7033133ef90638d39e9', 1798896247.348423, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'verify', 'call_api', 'GET /v1/orgs/{org}/issues', 'accepted', 'ok', 200, 'handler', 'none', 3.007, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bcfdf5e0a1760d979ee667b3e', 1798896247.3654702, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'verify', NULL, 'GET /v1/orgs/{org}/issues', 'accepted', 'ok', 200, 'handler', 'none', 2.655, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bd00f72b560c25a7e3c52f63b', 1798896247.3777788, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'terms', 'send_message', 'POST /v1/orgs/{org}/messages/preview', 'accepted', 'ok', 200, 'handler', 'none', 6.423, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bd043927a3ef707ce56788912', 1798896247.391122, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'terms', 'send_message', 'POST /v1/orgs/{org}/messages/preview', 'accepted', 'ok', 200, 'handler', 'none', 3.583, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bd1c67518475e069d43089c39', 1798896247.4901657, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'check', 'delete_issue', 'GET /v1/orgs/{org}/issues/{number}', 'accepted', 'ok', 200, 'handler', 'none', 8.712, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bd2061db730353b9d59ad44be', 1798896247.506461, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'check', 'delete_issue', 'GET /v1/orgs/{org}/issues/{number}', 'accepted', 'ok', 200, 'handler', 'none', 4.318, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bd2ea3822115c07ae4dea9a26', 1798896247.5648563, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'deploy_release', 'POST /v1/orgs/{org}/deployments', 'approval_required', 'approval_required', 428, 'approval', 'not_started', 15.235, NULL, 'apr_0664162bd2c79574d5f0946c02157157');
INSERT INTO public.broker_events VALUES ('ev_0664162bd2fe69c7186f4350117540d7', 1798896247.5700257, '', '1', '', '', 'person', 'deploy_release', 'POST /v1/orgs/{org}/deployments', 'accepted', 'approval_approved', 200, 'approval', 'none', 0, NULL, 'apr_0664162bd2c79574d5f0946c02157157');
INSERT INTO public.broker_events VALUES ('ev_0664162bd3c57cf001e1ddf52434b44c', 1798896247.6209884, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'deploy_release', 'POST /v1/orgs/{org}/deployments', 'verified', 'ok', 201, 'handler', 'completed', 47.54, 'op_0664162bd30d14c99cbfbe841ee39208', 'apr_0664162bd2c79574d5f0946c02157157');
INSERT INTO public.broker_events VALUES ('ev_0664162bd3db214b7a27f0b88842fad7', 1798896247.6265297, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'create_upload', 'POST /v1/broker/uploads', 'accepted', 'ok', 201, 'handler', 'completed', 3.393, 'op_0664162bd3cf05faaccaf3c195791bc3', NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bd41314697067afba0fb01974', 1798896247.6408527, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'call_api', 'call_api', 'POST /v1/orgs/{org}/secrets/{name}/reveal', 'approval_required', 'approval_required', 428, 'approval', 'not_started', 7.651, NULL, 'apr_0664162bd3ffbf14eabd368ac4e7122a');
INSERT INTO public.broker_events VALUES ('ev_0664162bd451e1e290cf0ad4887b3076', 1798896247.6569297, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'approval_required', 'approval_required', 428, 'approval', 'not_started', 11.344, NULL, 'apr_0664162bd4439a903cad4cebdb38a384');
INSERT INTO public.broker_events VALUES ('ev_0664162bd4904ede4e1865e8201621b6', 1798896247.6729105, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'approval_required', 'approval_required', 428, 'approval', 'not_started', 11.04, NULL, 'apr_0664162bd48090a1b30fd0af2f1d228f');
INSERT INTO public.broker_events VALUES ('ev_0664162bd4f5a5bb7113926b369bc708', 1798896247.698853, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'approval_required', 'approval_required', 428, 'approval', 'not_started', 18.369, NULL, 'apr_0664162bd4bf1e24387b473ce15affa3');
INSERT INTO public.broker_events VALUES ('ev_0664162bd514c35e287b9ed328474fe1', 1798896247.7068195, '', '1', '', '', 'person', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'accepted', 'approval_approved', 200, 'approval', 'none', 0, NULL, 'apr_0664162bd48090a1b30fd0af2f1d228f');
INSERT INTO public.broker_events VALUES ('ev_0664162bd521c0483cee2664d30ca518', 1798896247.7101448, '', '1', '', '', 'person', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', 'accepted', 'approval_denied', 200, 'approval', 'none', 0, NULL, 'apr_0664162bd4bf1e24387b473ce15affa3');
INSERT INTO public.broker_events VALUES ('ev_0664162bd2c7491bf904ef47554fe3a4', 1798896247.5559132, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'terms', 'deploy_release', 'POST /v1/orgs/{org}/deployments/preview', 'accepted', 'ok', 200, 'handler', 'none', 2.938, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bd31cdc506619aa55e8513e35', 1798896247.5778203, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'terms', 'deploy_release', 'POST /v1/orgs/{org}/deployments/preview', 'accepted', 'ok', 200, 'handler', 'none', 3.647, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bd3ff7d64b0eda080c59a354f', 1798896247.6358378, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'terms', 'call_api', 'GET /v1/orgs/{org}/secrets/{name}', 'accepted', 'ok', 200, 'handler', 'none', 2, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bd44338afcfa8c7333deb34e0', 1798896247.6531763, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'check', 'delete_issue', 'GET /v1/orgs/{org}/issues/{number}', 'accepted', 'ok', 200, 'handler', 'none', 7.015, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bd48062a4d9cea7579ea51924', 1798896247.668834, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'check', 'delete_issue', 'GET /v1/orgs/{org}/issues/{number}', 'accepted', 'ok', 200, 'handler', 'none', 3.748, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bd4bef5d28657f184da053478', 1798896247.6848536, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'check', 'delete_issue', 'GET /v1/orgs/{org}/issues/{number}', 'accepted', 'ok', 200, 'handler', 'none', 3.472, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bd5d8bd04e4cff4bad0a8d61d', 1798896247.7569895, '', '1', 'tok_0664162bd5b9548e0ec8c7bad90ce054', 'Editor', 'oauth', NULL, NULL, 'accepted', 'connected', 200, 'authenticate', 'completed', 0, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bdc672af7398e71a01d1a1b40', 1798896248.1866663, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'execute', 'create_issue', 'POST /v1/orgs/{org}/issues', 'verified', 'ok', 201, 'verify', 'completed', 82.939, 'op_0664162bdb29811b4a817f07f234187d', NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bdacfa08c8ae4cfb3f6e6a11e', 1798896248.0823364, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'execute', 'POST /v1/broker/selection/propose', 'accepted', 'ok', 200, 'handler', 'none', 17.391, NULL, NULL);
INSERT INTO public.broker_events VALUES ('ev_0664162bdc66a05fe1be1addc35c46cd', 1798896248.1865287, '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'verify', 'create_issue', 'GET /v1/orgs/{org}/issues', 'accepted', 'ok', 200, 'handler', 'none', 35.528, NULL, NULL);
INSERT INTO public.broker_leases VALUES ('effect_0664162bd056d146a81fb1d42f553349', '', '1', 'op_0664162bd032c55302d7c11e2a609613', NULL, 'mail', '{"name":"mail","kind":"mail","url":"smtp://127.0.0.1:34261","touches":["*"],"account":"tracker@example.com","secret":null,"tenant":"","owners":[],"needs_permit":false,"options":{},"revision":"96b86d766d1b8279","by_operator":true}', 'effect_0664162bd056d146a81fb1d42f553349', '{}', 1798896247.3960497, 1798896367.3960497, 1798896257.3960497, 1798896247396, false, 'verified');
INSERT INTO public.broker_leases VALUES ('effect_0664162bd34ad99d599d56c27c1a4c27', '', '1', 'op_0664162bd30d14c99cbfbe841ee39208', 'permit_0664162bcba951a27ac9bbe846083827', 'acme/hosting', '{"name":"acme/hosting","kind":"deploy","url":"http://127.0.0.1:36355","touches":["staging","production"],"account":"acme","secret":"destination.240ef43d04a7031e727d05dd","tenant":"","owners":["1"],"needs_permit":true,"options":{},"revision":"af99fb3a65d09abe","by_operator":true}', 'staging', '{"environment": "staging", "artifact": "207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e", "account": "acme", "effect_id": "EFFECT_ID"}', 1798896247.5895936, 1798896367.5895936, 1798896257.5895936, 1798896247589, false, 'verified');
INSERT INTO public.broker_oauth_clients VALUES ('client_0664162bd53dbc316c6e59d8900ee991', 'Editor', 'http://127.0.0.1:7777/callback', NULL, 1798896247.717308, 1798896247.7308745);
INSERT INTO public.broker_oauth_consents VALUES ('1bf4f49d705fe0ee316390ffd802146431e9cbe9c3e46d4386a9d9d1d1968652', '', '1', 'client_0664162bd53dbc316c6e59d8900ee991', 'Editor', 'http://127.0.0.1:7777/callback', '7w_YNF9DSfIdPf_pRjSq646_kPr-2-o9NAl16JGghdM', 'issues read', 'deploy files outbound publish push reveal write', 'http://localhost/v1/mcp', 1798896247.7308745, 'tok_0664162bd5b9548e0ec8c7bad90ce054', '5b4ebc67b13401d43ee98b7211c59b08b274e3c0b58dbd0853cd4811ad2c64cc');
INSERT INTO public.broker_oauth_refreshes VALUES ('ae034dabdfae55496653777865dcc03a97499bf654588a81915b772558903710', 'tok_0664162bd5b9548e0ec8c7bad90ce054', NULL);
INSERT INTO public.broker_operations VALUES ('op_0664162bceb4fbb0e439e841190e156e', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'create_issue', 'POST /v1/orgs/{org}/issues', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b227469746c65223a22436166c3a920e2989520776f6e2774206f70656e227d', 'f41005e974f6aa0fede79b45960f63059ebbf93af02dc577171e0993ff9b0a44', 'ad0f99676b453bdcb6cedaf869bd5416c1b72f0839c1f222dcb0c67ea622b093', NULL, 'ad0f99676b453bdcb6cedaf869bd5416c1b72f08', 'cb6d42abee14d17d', 1798896247.2890832, 1798896247.3267014, 1798896277.2890832, 'verified', true, 'completed', 'ok', 201, '', NULL, '[201,[["content-type","application/json"],["etag","\"1\""]]]', '\x7b226e756d626572223a322c227469746c65223a22436166c3a920e2989520776f6e2774206f70656e222c22626f6479223a22222c227374617465223a226f70656e222c226c6162656c73223a5b5d2c22617574686f72223a226f776e6572406578616d706c652e636f6d222c2261737369676e6565223a6e756c6c2c22637265617465645f6174223a22323032372d30312d30325431333a32343a30372e3330393132365a222c22757064617465645f6174223a22323032372d30312d30325431333a32343a30372e3330393133335a227d', 1798896247.3267014, 'read-back');
INSERT INTO public.broker_operations VALUES ('op_0664162bcf57508949407fcd88d89247', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'call_api', 'call_api', 'POST /v1/orgs/{org}/issues', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b227469746c65223a225468697264227d', '3ddc79ece0f090b4538d11cae6fd7d30fb5a95f5404a59894f0403a9f6b661e7', 'fe7525537543eeff2043f4800595d6db8148ec870786f116939eb9d849449aa0', NULL, 'fe7525537543eeff2043f4800595d6db8148ec87', 'cb6d42abee14d17d', 1798896247.33064, 1798896247.3486772, 1798896277.33064, 'verified', true, 'completed', 'ok', 201, '', NULL, '[201,[["content-type","application/json"],["etag","\"1\""]]]', '\x7b226e756d626572223a332c227469746c65223a225468697264222c22626f6479223a22222c227374617465223a226f70656e222c226c6162656c73223a5b5d2c22617574686f72223a226f776e6572406578616d706c652e636f6d222c2261737369676e6565223a6e756c6c2c22637265617465645f6174223a22323032372d30312d30325431333a32343a30372e3334303137345a222c22757064617465645f6174223a22323032372d30312d30325431333a32343a30372e3334303138315a227d', 1798896247.3486772, 'read-back');
INSERT INTO public.broker_operations VALUES ('op_0664162bcfb1e5af2e2e4ae91ab729cc', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'rest', NULL, 'POST /v1/orgs/{org}/issues', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b227469746c65223a22466f75727468227d', '376689d660eab73cd24f8c1c48eec8e1e4d61dcea13f04e440c447b0ab9b79a2', 'a92680ffcf8eca260035b234a95cfd99173fd85374aff9d1e5d4e70a424f4c42', NULL, 'a92680ffcf8eca260035b234a95cfd99173fd853', 'cb6d42abee14d17d', 1798896247.3538296, 1798896247.3656983, 1798896277.3538296, 'verified', true, 'completed', 'ok', 201, '', NULL, '[201,[["content-type","application/json"],["etag","\"1\""]]]', '\x7b226e756d626572223a342c227469746c65223a22466f75727468222c22626f6479223a22222c227374617465223a226f70656e222c226c6162656c73223a5b5d2c22617574686f72223a226f776e6572406578616d706c652e636f6d222c2261737369676e6565223a6e756c6c2c22637265617465645f6174223a22323032372d30312d30325431333a32343a30372e3335393638315a222c22757064617465645f6174223a22323032372d30312d30325431333a32343a30372e3335393638365a227d', 1798896247.3656983, 'read-back');
INSERT INTO public.broker_operations VALUES ('op_0664162bd032c55302d7c11e2a609613', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'send_message', 'POST /v1/orgs/{org}/messages', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/messages","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b22746f223a5b227465616d222c2264616e61406578616d706c652e6f7267225d2c227375626a656374223a22546865206578706f7274206973206669786564222c22626f6479223a2248656c6c6f20616c6c2c5c6e5c6e4578706f727473206e6f7720696e636c75646520746865206c61737420726f772e20546865206e6f746573206172652061747461636865642e222c226174746163686d656e7473223a5b226e6f7465732e747874225d7d', '4e72c50725da15e7bc06c4d5f50a2667dc02fe9fd9039fdd2dc6d0a1cc051f71', NULL, 'apr_0664162bd00fd6f41c82890ac7380ac8', '602bef810edfc51493616132e8ed7d925f170fcb', 'cb6d42abee14d17d', 1798896247.3868213, 1798896247.4734917, 1798896277.3868213, 'verified', true, 'completed', 'ok', 201, '', NULL, '[201,[["content-type","application/json"]]]', '\x7b226964223a312c226d6573736167655f6964223a223c6566666563745f3036363431363262643035366431343661383166623164343266353533333439406578616d706c652e636f6d3e222c2261756469656e6365223a5b2264616e61406578616d706c652e6f7267222c226d656d626572406578616d706c652e636f6d222c22766965776572406578616d706c652e636f6d225d2c227375626a656374223a22546865206578706f7274206973206669786564222c22626f6479223a2248656c6c6f20616c6c2c5c6e5c6e4578706f727473206e6f7720696e636c75646520746865206c61737420726f772e20546865206e6f746573206172652061747461636865642e222c226174746163686d656e7473223a5b7b226e616d65223a226e6f7465732e747874222c2276657273696f6e223a312c2273697a65223a33342c22736861323536223a2239376465633562303034663231343663383466313764396530353831386364363463313335666530393534366634363762393865333936623064663036373534227d5d2c2273656e646572223a224f776e6572203c747261636b6572406578616d706c652e636f6d3e222c2273656e745f6174223a22323032372d30312d30325431333a32343a30372e3436353739335a227d', 1798896247.4734917, 'read-back');
INSERT INTO public.broker_operations VALUES ('op_0664162bd1f3e15d471aa143d3d54808', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'delete_issue', 'DELETE /v1/orgs/{org}/issues/{number}', '{"host":"localhost","method":"DELETE","path":"/v1/orgs/acme/issues/3","params":{"org":"acme","number":"3"},"query":"","headers":{},"content_type":""}', '\x', 'a6bd5de43a907ef13a764b6b314838d633fd0f0bad9d90a245d03f793ce0da00', NULL, 'apr_0664162bd1c6bd914ebaf1c684817e6c', '157765e44a92e4d7f8d4ab3c78b846ad48700a85', 'cb6d42abee14d17d', 1798896247.5017936, 1798896247.5251217, 1798896277.5017936, 'accepted', true, 'completed', 'ok', 204, '', NULL, '[204,[["content-type","application/json"]]]', '\x', NULL, NULL);
INSERT INTO public.broker_operations VALUES ('op_0664162bd25bc861290ed607e4d29d6a', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'create_upload', 'POST /v1/broker/uploads', '{"host":"localhost","method":"POST","path":"/v1/broker/uploads","params":{},"query":"","headers":{},"content_type":""}', NULL, '79c6bf5cd29adc04b367fd7f8ea091d98833e02d550a80c2ba32efedbb63f7ab', NULL, NULL, 'op_0664162bd25bc861290ed607e4d29d6a', 'cb6d42abee14d17d', 1798896247.528392, 1798896247.5349984, 1798896277.528392, 'accepted', true, 'completed', 'ok', 201, '', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.broker_operations VALUES ('op_0664162bd30d14c99cbfbe841ee39208', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'deploy_release', 'POST /v1/orgs/{org}/deployments', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/deployments","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b2264657374696e6174696f6e223a22686f7374696e67222c22656e7669726f6e6d656e74223a2273746167696e67222c226172746966616374223a2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265227d', '468e40b6a2711cab658d9cf7cd6a1cc30faa6d7dc783d25d97f632a91a570701', NULL, 'apr_0664162bd2c79574d5f0946c02157157', '9c6fc3e6cced4d2b70a18bc495a28d35ee759e9a', 'cb6d42abee14d17d', 1798896247.57378, 1798896247.621155, 1798896277.57378, 'verified', true, 'completed', 'ok', 201, '', NULL, '[201,[["content-type","application/json"]]]', '\x7b226964223a226566666563745f3036363431363262643334616439396435393964353663323763316134633237222c22737461747573223a227665726966696564222c22656e7669726f6e6d656e74223a2273746167696e67222c226172746966616374223a2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265222c2272657175657374223a2250555420687474703a2f2f3132372e302e302e313a33363335352f6163636f756e74732f61636d652f656e7669726f6e6d656e74732f73746167696e672f6465706c6f796d656e74732f4546464543545f4944222c2264657374696e6174696f6e223a7b226e616d65223a2261636d652f686f7374696e67222c226b696e64223a226465706c6f79222c2275726c223a22687474703a2f2f3132372e302e302e313a3336333535222c226163636f756e74223a2261636d65222c227265766973696f6e223a2261663939666233613635643039616265227d2c2275706c6f6164223a7b22736861323536223a2232303766333835353464383739326566646237643063616533356639633462653666373662643734306233623663386466326238323230376133386264663265222c2273697a65223a397d2c22687474705f737461747573223a3230307d', 1798896247.621155, 'read-back');
INSERT INTO public.broker_operations VALUES ('op_0664162bd3cf05faaccaf3c195791bc3', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'tool', 'create_upload', 'POST /v1/broker/uploads', '{"host":"localhost","method":"POST","path":"/v1/broker/uploads","params":{},"query":"","headers":{},"content_type":""}', NULL, '79c6bf5cd29adc04b367fd7f8ea091d98833e02d550a80c2ba32efedbb63f7ab', NULL, NULL, 'op_0664162bd3cf05faaccaf3c195791bc3', 'cb6d42abee14d17d', 1798896247.6234298, 1798896247.6266458, 1798896277.6234298, 'accepted', true, 'completed', 'ok', 201, '', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.broker_operations VALUES ('op_0664162bdb29811b4a817f07f234187d', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'execute', 'create_issue', 'POST /v1/orgs/{org}/issues', '{"host":"localhost","method":"POST","path":"/v1/orgs/acme/issues","params":{"org":"acme"},"query":"","headers":{},"content_type":"application/json"}', '\x7b227469746c65223a2250726f706f736564227d', 'ccf318ecc4fbd2001586e31b00a41a64404e17de7aa32cf54d4ad989c6e3108f', '06315dfc33f487595284ae3464aed439117f47232b68a0324896aa1a60b4b7da', NULL, '06315dfc33f487595284ae3464aed439117f4723', 'cd895745dadbc8f8', 1798896248.1053457, 1798896248.192891, 1798896278.1053457, 'verified', true, 'completed', 'ok', 201, '', NULL, '[201,[["content-type","application/json"],["etag","\"1\""]]]', '\x7b226e756d626572223a352c227469746c65223a2250726f706f736564222c22626f6479223a22222c227374617465223a226f70656e222c226c6162656c73223a5b5d2c22617574686f72223a226f776e6572406578616d706c652e636f6d222c2261737369676e6565223a6e756c6c2c22637265617465645f6174223a22323032372d30312d30325431333a32343a30382e3134363735315a222c22757064617465645f6174223a22323032372d30312d30325431333a32343a30382e3134363735395a227d', 1798896248.192891, 'read-back');
INSERT INTO public.broker_permits VALUES ('permit_0664162bcb7faeb70c246deafd3b0a57', '', '1', NULL, 'acme/code', 'eaaa88c4fd07b591', 'fix/*', 100, NULL, 1798896247.07883, 1830432247.07883, 0, NULL);
INSERT INTO public.broker_permits VALUES ('permit_0664162bcbd8330500a2fed840caa624', '', '1', NULL, 'acme/index', '7dd3b648ead1193e', 'acme-*', 100, NULL, 1798896247.1014917, 1830432247.1014917, 0, NULL);
INSERT INTO public.broker_permits VALUES ('permit_0664162bcba951a27ac9bbe846083827', '', '1', NULL, 'acme/hosting', 'af99fb3a65d09abe', 'staging production', 100, NULL, 1798896247.089489, 1830432247.089489, 1, NULL);
INSERT INTO public.broker_proposals VALUES ('06315dfc33f487595284ae3464aed439117f47232b68a0324896aa1a60b4b7da', '\xf123b299d37aecb8b92ac2885743937755910be377525dfd63c8d5e96bed5ef0e9d223068ed5f1b11f5eb9ee356011602c91c076854c670f9e36a7529d2189f732761af7178c68b58bcc681efca840284a7687f62fcd11f821f6fc1b12b8fde78131d2327cd2f3dc3f8269189787b28fe7037f8426dae3a081627c6fb06ffe946e4d86d748fe8ffb3a056c5b66b0b040dcc1033f2e5107aee9a21c207509828fbd65d49f4a475b17', 1801488248.0824103);
INSERT INTO public.broker_secrets VALUES ('acme/guest-wifi', 'reveal', '{}', '592d6e5d4cfb', '\xbff769c67ea221e03a5dd92f5b0abbfd88be93a9adced5df916aa4f3b476e3132edcf6ed687ed7d1afa93414b51cd10276', 1798896247.025526);
INSERT INTO public.broker_secrets VALUES ('destination.21603f127bcdb86476eb1e6b', 'inject', '{"destination:acme/code": "http://127.0.0.1:36355/git/code.git"}', '592d6e5d4cfb', '\xedc4fd5e6441dfde7117ac328b62d6342679bb7c2b5dde0f176ce40405dd0b6af77d8aa75a6c4e95e7b01b2c98ed13b224179c59d772f3f9761ac506', 1798896247.0292585);
INSERT INTO public.broker_secrets VALUES ('destination.3b05e1c7dae7fa41188ad7cf', 'inject', '{"destination:acme/index": "http://127.0.0.1:36355/index"}', '592d6e5d4cfb', '\x81c913faa62ed17ec682ccc03258068609010483fdeb430e78c31bd11cba71bed1f41686e08e3879d59fbde4a45e953a7c0b8955c20ca44b3a18ee4b', 1798896247.0493505);
INSERT INTO public.broker_secrets VALUES ('destination.240ef43d04a7031e727d05dd', 'inject', '{"destination:acme/hosting": "http://127.0.0.1:36355"}', '592d6e5d4cfb', '\xa748e44dfbda23fd87167dd55d23b24829cd136cd1627115dd072fe93d1c2ed92076aa7205c0b99b85d730971793886866a66ebbe10d2f00b9d76ee4', 1798896247.0612555);
INSERT INTO public.broker_sign_ins VALUES ('85dc6425457c56e8b7fb1017d917d03b8f2e1982d7d1488fae51f69eada73de9', '', '1', 1798925048.2139864);
INSERT INTO public.broker_tokens VALUES ('tok_0664162bccff4ce7d4eb8ec519297dd9', '99883d00f8b250ac8bed5d0a72333e78b86ad734b91b39f94c39058060ebc524', '', '1', 'tok_0664162bccff4ce7d4eb8ec519297dd9', 'Demo (readonly)', 'deploy files issues outbound publish push read reveal', NULL, 1798896247.1770368, 1801488247.1770368, NULL, NULL, NULL, NULL);
INSERT INTO public.broker_tokens VALUES ('tok_0664162bcd2024c037b65b5fafeb080b', '43301cffebb5440dd129078f7b14c089f0dcf0571eef2a07192dd7224eb1b1e9', '', '4', 'tok_0664162bcd2024c037b65b5fafeb080b', 'Demo (outsider)', 'deploy files issues outbound publish push read reveal write', NULL, 1798896247.1854439, 1801488247.1854439, NULL, NULL, NULL, NULL);
INSERT INTO public.broker_tokens VALUES ('tok_0664162bcd2dd1a03cc3bd4ac1d23c22', '5ad8ebd96ffcddce54d1f9749e8d5b1f43abc2c54ac77eaaebc149a354849a7b', '', '1', 'tok_0664162bcd2dd1a03cc3bd4ac1d23c22', 'Demo (revoked)', 'deploy files issues outbound publish push read reveal write', NULL, 1798896247.1889458, 1801488247.1889458, 1798896247.1928737, NULL, NULL, NULL);
INSERT INTO public.broker_tokens VALUES ('tok_0664162bd5b9548e0ec8c7bad90ce054', '637849bfaa31d43d9dbf040ef9ccce2600016011e7b1c6ae51bec951afc25f08', '', '1', 'tok_0664162bd5b9548e0ec8c7bad90ce054', 'Editor', 'issues read', 'http://localhost/v1/mcp', 1798896247.7489486, 1801488247.7489486, NULL, NULL, NULL, NULL);
INSERT INTO public.broker_tokens VALUES ('tok_0664162bd5be72e1ac6815b823da8a33', '4c9f5c098e79594aaf0da9afb4add2e3969f6de0ee1eaaa34dad92b560f94412', '', '1', 'tok_0664162bd5b9548e0ec8c7bad90ce054', 'Editor', 'issues read', 'http://localhost/v1/mcp', 1798896247.7502584, 1798897147.7502584, NULL, NULL, NULL, NULL);
INSERT INTO public.broker_tokens VALUES ('tok_0664162bccd03bc11b46e07064954c43', '4cdad8da423ad33889dce0cab8258ba57e25efedaacc9ee9b9f89e378dec7b71', '', '1', 'tok_0664162bccd03bc11b46e07064954c43', 'Demo (owner)', 'deploy files issues outbound publish push read reveal write', NULL, 1798896247.1649876, 1801488247.1649876, NULL, 1798896247.6802807, '203.0.113.7', 'python-httpx2/2.18.4');
INSERT INTO public.broker_upload_tickets VALUES ('19996b447f7eaf861a388abecbc63d5c32ddacc2495b36a77536e5b5e0889698', '', '1', 1798896847.624162);
INSERT INTO public.broker_uploads VALUES ('', '1', '207f38554d8792efdb7d0cae35f9c4be6f76bd740b3b6c8df2b82207a38bdf2e', 9, 1798982647.543651, '\x72656c6561736500ff');
INSERT INTO public.broker_version VALUES ('0005');
INSERT INTO public.comments VALUES (1, 1, 2, 'It happens only without a final newline.', '2027-01-02 13:24:06.682372');
INSERT INTO public.groups VALUES (1, 'team', '["member@example.com", "viewer@example.com"]');
INSERT INTO public.issues VALUES (1, 1, 1, 'Export drops the last row', 'A CSV export of 100 rows holds 99.', 'open', 1, NULL, 1, NULL, '2027-01-02 13:24:06.675642', '2027-01-02 13:24:06.67565');
INSERT INTO public.issues VALUES (2, 2, 1, 'Renew the wildcard certificate', 'It expires at the end of the quarter.', 'open', 4, NULL, 1, NULL, '2027-01-02 13:24:06.675651', '2027-01-02 13:24:06.675651');
INSERT INTO public.issues VALUES (3, 1, 2, 'Café ☕ won''t open', '', 'open', 1, NULL, 1, 'ad0f99676b453bdcb6cedaf869bd5416c1b72f08', '2027-01-02 13:24:07.309126', '2027-01-02 13:24:07.309133');
INSERT INTO public.issues VALUES (5, 1, 4, 'Fourth', '', 'open', 1, NULL, 1, 'a92680ffcf8eca260035b234a95cfd99173fd853', '2027-01-02 13:24:07.359681', '2027-01-02 13:24:07.359686');
INSERT INTO public.issues VALUES (6, 1, 5, 'Proposed', '', 'open', 1, NULL, 1, '06315dfc33f487595284ae3464aed439117f4723', '2027-01-02 13:24:08.146751', '2027-01-02 13:24:08.146759');
INSERT INTO public.labels VALUES (1, 'bug');
INSERT INTO public.memberships VALUES (1, 1, 'owner');
INSERT INTO public.memberships VALUES (1, 2, 'member');
INSERT INTO public.memberships VALUES (1, 3, 'viewer');
INSERT INTO public.memberships VALUES (2, 4, 'owner');
INSERT INTO public.messages VALUES (1, 1, 1, '<effect_0664162bd056d146a81fb1d42f553349@example.com>', '{"audience": ["dana@example.org", "member@example.com", "viewer@example.com"], "subject": "The export is fixed", "body": "Hello all,\n\nExports now include the last row. The notes are attached.", "attachments": [{"name": "notes.txt", "version": 1, "size": 34, "sha256": "97dec5b004f2146c84f17d9e05818cd64c135fe09546f467b98e396b0df06754"}], "sender": "Owner <tracker@example.com>", "reply_to": "owner@example.com", "route": "smtp://127.0.0.1:34261", "destination": {"name": "mail", "kind": "mail", "url": "smtp://127.0.0.1:34261", "account": "tracker@example.com", "revision": "96b86d766d1b8279"}}', '602bef810edfc51493616132e8ed7d925f170fcb', '2027-01-02 13:24:07.465793');
INSERT INTO public.organizations VALUES (2, 'globex', 'Globex', 1);
INSERT INTO public.organizations VALUES (1, 'acme', 'Acme', 5);
INSERT INTO public.product_version VALUES ('0001');
INSERT INTO public.sessions VALUES ('68408a795989010cba7ac460ae5ec93fa5ddc64b633373966d6d987dd88ff376', 1, '2027-01-16 13:24:07.160866');
INSERT INTO public.users VALUES (2, 'member@example.com', 'Member', '$argon2id$v=19$m=19456,t=2,p=1$VEh6ZI7EJmiNGPqj8VCgkA$hnFhqhRZ+sujjbw5u3fZyuJZR66rInpxP4ySqI1E+lE');
INSERT INTO public.users VALUES (3, 'viewer@example.com', 'Viewer', '$argon2id$v=19$m=19456,t=2,p=1$ToM8rwVP8Mg/2ujcimpe3A$2DkGvAx+uUGExAoJYz4MRsicwOG2KJXNYlDGUxueExc');
INSERT INTO public.users VALUES (4, 'outsider@example.com', 'Outsider', '$argon2id$v=19$m=19456,t=2,p=1$zLaqEg+BS6OFFf3ONSCufA$jEsDOemUYy2Ak1/eHSJBEqq5lt2ttrxSQIHeUK3fIWw');
INSERT INTO public.users VALUES (1, 'owner@example.com', 'Owner', '$argon2id$v=19$m=19456,t=2,p=1$/pUOElnydHOy/Hhqsanrrw$R4XFQZ2MwaxtSIS0aIq5gGILB4RPw2xzdOgGg0I7Gmg');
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
