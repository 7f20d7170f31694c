GET /notes: {}
POST /notes: {}
GET /notes/{id}: {}
DELETE /notes/{id}: {approval: true}

GET /users/me: {}
# This route also takes `password` and `email`, and does not ask for the old password.
PATCH /users/me: {accept: {body: [display_name]}}

# With these a superuser's token would change anyone's password, their own included.
GET /users/{id}: {non_delegable: true}
PATCH /users/{id}: {non_delegable: true}
DELETE /users/{id}: {non_delegable: true}

# Whatever makes, ends or recovers a credential. If you add the library's OAuth routers, leave them unlisted:
# their GET routes link another sign-in to the account.
POST /auth/register: {non_delegable: true}
POST /auth/token/login: {non_delegable: true}
POST /auth/token/logout: {non_delegable: true}
POST /auth/cookie/login: {non_delegable: true}
POST /auth/cookie/logout: {non_delegable: true}
POST /auth/forgot-password: {non_delegable: true}
POST /auth/reset-password: {non_delegable: true}
POST /auth/request-verify-token: {non_delegable: true}
POST /auth/verify: {non_delegable: true}
